package gateway

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/fabric/rc"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/membership"
	"github.com/seamgate/seamgate/negotiate"
)

const (
	// rcReopenPause separates the looks for a device that is missing.
	rcReopenPause = 2 * time.Second
	// RC's budget is part of the links' share of --memory. These divide --memory
	// to give its default and its largest size.
	rcDefaultShare, rcLargestShare = 8, 4
)

// rcCarrier keeps a fabric open whenever the host allows one. Its methods may
// be called with or without the gateway's lock.
type rcCarrier struct {
	g *Gateway

	mu      sync.Mutex
	fabric  *rc.Fabric // nil while there is a problem
	problem string
	past    admin.RC // the totals of fabrics that have ended
}

func (c Config) rcConfig(advertised string) rc.Config {
	host, _, _ := net.SplitHostPort(advertised) // it is a resolved ip:port
	return rc.Config{
		Address: cmp.Or(c.RCAddress, host), RetryCount: c.RCRetryCount, AckTimeout: c.RCAckTimeout, RNRRetries: c.RCRNRRetries,
		BudgetBytes: cmp.Or(c.RCBudgetBytes, c.MemoryBytes/rcDefaultShare), Window: c.RCWindow,
	}
}

// startRC opens the first fabric before gossip starts, so that the first news
// of this boot has its RC address. The result keeps it open.
func (g *Gateway) startRC() (keep func()) {
	c, config := &g.rc, g.cfg.rcConfig(g.address)
	c.g = g
	if !slices.Contains(g.cfg.Transports, fabric.RC) {
		return func() {}
	}
	if g.cfg.RequireEncryption {
		c.problem = rcNotEncrypted
		return func() {}
	}
	c.open(config)
	return func() {
		for rc.Built() && g.life.Err() == nil {
			if f := c.current(); f != nil {
				c.serve(f)
				c.announce()
			}
			select {
			case <-g.life.Done():
			case <-time.After(rcReopenPause):
				if c.open(config) {
					c.announce()
				}
			}
		}
		c.close()
	}
}

func (c *rcCarrier) open(config rc.Config) bool {
	f, err := rc.Open(config)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		c.fabric, c.problem = f, ""
		c.g.log.Info("RC is on", zap.String("device", f.Counters().Device), zap.String("address", f.Address()))
	} else if err.Error() != c.problem {
		c.problem = err.Error()
		c.g.log.Info("RC is off", zap.String("reason", c.problem))
	}
	return err == nil
}

// serve returns when the fabric or the gateway has ended.
func (c *rcCarrier) serve(f *rc.Fabric) {
	g := c.g
	for {
		l, err := f.Accept(g.life)
		if err != nil {
			if g.life.Err() == nil {
				g.log.Warn("RC has failed; waiting for the device to return", zap.Error(err))
			}
			c.close()
			return
		}
		a := g.acceptor.BeginRemote()
		g.work.Go(func() { g.welcome(a, rawLink{l, g.linkMemory.leaseRC(f.Counters().LinkBytes)}, 0, nil) })
	}
}

func (c *rcCarrier) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f := c.fabric; f != nil {
		_ = f.Close() // it cannot fail
		c.fabric, c.problem = nil, f.Err().Error()
		addRCTotals(&c.past, f.Counters())
	}
}

// announce tells the cluster of a new RC address, or that there is none.
func (c *rcCarrier) announce() {
	g := c.g
	g.update(func() {
		if g.life.Err() != nil {
			return
		}
		if err := g.cluster.Update(g.member()); err != nil {
			g.log.Warn("cannot gossip the RC address", zap.Error(err))
		}
		for _, p := range g.peers {
			p.retryNow()
			g.tend(p)
		}
	})
}

func (c *rcCarrier) current() *rc.Fabric {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.fabric
}

func (c *rcCarrier) address() string {
	if f := c.current(); f != nil {
		return f.Address()
	}
	return ""
}

func (*rcCarrier) transport() fabric.Transport { return fabric.RC }

func (c *rcCarrier) unavailable() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.problem
}

func (*rcCarrier) obstacle(m *membership.Member) string {
	if m.RCAddress == "" {
		return fmt.Sprintf("off on node %s: `seamgate status` there says why", m.Node)
	}
	return ""
}

func (c *rcCarrier) dial(ctx context.Context, m *membership.Member) (rawLink, error) {
	f := c.current()
	if f == nil {
		return rawLink{}, fmt.Errorf("RC is off: %s", c.unavailable())
	}
	raw := rawLink{lease: c.g.linkMemory.leaseRC(f.Counters().LinkBytes)}
	// As a refusal this would speak for the whole node, which TCP may yet reach.
	if err := raw.lease.admit(negotiate.RoleGateway); err != nil {
		return raw, fmt.Errorf("%v", err)
	}
	var err error
	raw.Link, err = f.Dial(ctx, m.RCAddress)
	return raw, err
}

// status returns nil if this boot has never had a device.
func (c *rcCarrier) status() *admin.RC {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.past
	if f := c.fabric; f != nil {
		now := f.Counters()
		addRCTotals(&s, now)
		s.Address, s.Window, s.QueuePairs = f.Address(), now.Window, now.Links
		s.UsedBytes, s.BudgetBytes = now.UsedBytes, now.BudgetBytes
		if err := f.Refusal(); err != nil {
			s.Refusal = err.Error()
		}
	}
	if s.Device == "" {
		return nil
	}
	return &s
}

func addRCTotals(s *admin.RC, c rc.Counters) {
	s.Device = c.Device
	s.MessagesSent += c.MessagesSent
	s.MessagesReceived += c.MessagesReceived
	s.BudgetRefusals += c.BudgetRefusals
	s.RNRErrors += c.RNRErrors
	s.RetryExceeded += c.RetryExceeded
	s.CQErrors += c.CQErrors
}
