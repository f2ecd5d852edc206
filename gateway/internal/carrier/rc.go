package carrier

import (
	"context"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/fabric/rc"
	"github.com/seamgate/seamgate/gateway/internal/memory"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/negotiate"
)

// rcReopenPause separates the looks for a device that is missing.
const rcReopenPause = 2 * time.Second

// RC keeps a fabric open whenever the host allows one. The zero value has none.
type RC struct {
	config rc.Config
	log    *zap.Logger

	mu      sync.Mutex
	fabric  *rc.Fabric // nil while there is a problem
	problem string
	past    admin.RC // the totals of fabrics that have ended
}

// Open tries for the first fabric. KeepRC or Close must follow.
func (c *RC) Open(config rc.Config, log *zap.Logger) {
	c.config, c.log = config, log
	c.open()
}

// KeepRC passes each incoming link to welcome, and opens the fabric again
// whenever it has failed, until ctx ends. It calls changed when RC.State may
// have. Neither function may wait for long.
func (s *Set) KeepRC(ctx context.Context, welcome func(Link), changed func()) {
	c := &s.RC
	defer c.Close()
	for rc.Built() && ctx.Err() == nil {
		if f := c.current(); f != nil {
			err := s.acceptRC(ctx, f, welcome)
			if ctx.Err() == nil {
				c.log.Warn("RC has failed; waiting for a device with its address", zap.Error(err))
			}
			c.Close()
			changed()
		}
		select {
		case <-ctx.Done():
		case <-time.After(rcReopenPause):
			if c.open() {
				changed()
			}
		}
	}
}

func (s *Set) acceptRC(ctx context.Context, f *rc.Fabric, welcome func(Link)) error {
	for {
		l, err := f.Accept(ctx)
		if err != nil {
			return err
		}
		welcome(Link{Link: l, Lease: s.Memory.LeaseRC(f.Counters().LinkBytes)})
	}
}

// open reports whether there is now a fabric, or a new reason for having none.
func (c *RC) open() bool {
	f, err := rc.Open(c.config)
	c.mu.Lock()
	before := c.problem
	if err == nil {
		c.fabric, c.problem = f, ""
	} else {
		c.problem = err.Error()
	}
	c.mu.Unlock()
	switch {
	case err == nil:
		c.log.Info("RC is on", zap.String("device", f.Counters().Device), zap.String("address", f.Address()))
	case err.Error() != before:
		c.log.Info("RC is off", zap.String("reason", err.Error()))
	default:
		return false
	}
	return true
}

// Close ends the fabric, if there is one.
func (c *RC) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f := c.fabric; f != nil {
		_ = f.Close() // it cannot fail
		c.fabric, c.problem = nil, f.Err().Error()
		addRCTotals(&c.past, f.Counters())
	}
}

// State returns the address at which peers can dial RC, or else why there is none.
func (c *RC) State() (address, problem string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fabric == nil {
		return "", c.problem
	}
	return c.fabric.Address(), ""
}

func (c *RC) current() *rc.Fabric {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.fabric
}

func (c *RC) dial(ctx context.Context, account *memory.Links, address string) (Link, error) {
	f := c.current()
	if f == nil {
		_, problem := c.State()
		return Link{}, fmt.Errorf("RC is off: %s", problem)
	}
	lease := account.LeaseRC(f.Counters().LinkBytes)
	if err := lease.Admit(negotiate.RoleGateway); err != nil {
		// Not wrapped: as a refusal it would speak for the whole node, which TCP may yet reach.
		return Link{}, fmt.Errorf("%v", err)
	}
	l, err := f.Dial(ctx, address)
	return leased(l, lease, err)
}

// Status returns nil if this boot has never had a device.
func (c *RC) Status() *admin.RC {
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
