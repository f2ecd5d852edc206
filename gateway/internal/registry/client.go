package registry

import (
	"errors"
	"fmt"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/gateway/internal/relay"
	"github.com/seamgate/seamgate/internal/control"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/link"
	"github.com/seamgate/seamgate/negotiate"
)

// Client is an attached library. It implements Endpoint and link.Handler. Its
// link has no heartbeat: shm reports a death, and a stopped service should keep
// its place.
type Client struct {
	registry *Registry
	link     *link.Link
	port     *relay.Port
	peer     negotiate.Identity
	version  compat.Version
	pid      int
	queries  queries
}

// Attach adds a client. The caller has it handle the link, and calls Detach
// when that has ended. pid is zero if the kernel cannot name the process here.
func (r *Registry) Attach(l *link.Link, result negotiate.Result, pid int) *Client {
	c := &Client{registry: r, link: l, port: r.relay.Add(l, ""), peer: result.Peer, version: result.Version, pid: pid}
	r.update(func() {
		if old := r.endpoints[c.Instance()]; old != nil {
			if err := old.Supersede(); err != nil {
				l.Close(err)
				return
			}
			r.removeLocked(old)
		}
		r.endpoints[c.Instance()], r.clients[c.Instance()] = c, c
	})
	return c
}

// Detach removes the client, and returns the names that it served.
func (c *Client) Detach() (names []string) {
	r := c.registry
	r.update(func() { names = r.removeLocked(c) })
	c.port.Close("the far endpoint has detached from node " + r.node)
	return names
}

// Instance implements Endpoint.
func (c *Client) Instance() ident.ID { return c.peer.Boot }

// Port implements Endpoint.
func (c *Client) Port() *relay.Port { return c.port }

// Label implements Endpoint.
func (c *Client) Label() string { return c.Instance().String() }

// Conflict implements Endpoint.
func (c *Client) Conflict() string {
	return fmt.Sprintf("is taken by another client (process %d): stop it, or choose another name", c.pid)
}

// OutlivesGateway implements Endpoint.
func (*Client) OutlivesGateway() bool { return true }

// Supersede implements Endpoint.
func (c *Client) Supersede() error {
	c.link.Close(errors.New("the client has attached again"))
	return nil
}

// Frame implements link.Handler.
func (c *Client) Frame(f *compat.Frame) {
	switch {
	case f.Path != 0:
		c.port.Frame(f)
	case f.Kind == compat.Offer || f.Kind == compat.Withdraw:
		c.changeService(f)
	case f.Kind == compat.Report:
		c.queries.take(f)
	case f.Kind == compat.Introduce:
		if i, err := control.ParseIntroduction(f.Payload); err == nil {
			c.registry.introduce(c, i.Peer)
		}
	}
}

// Repay implements link.Handler.
func (c *Client) Repay() { c.port.Repay() }

// EndBatch implements link.Handler.
func (c *Client) EndBatch() { c.port.EndBatch() }

func (c *Client) changeService(f *compat.Frame) {
	offer, err := control.ParseService(f.Payload)
	if err != nil {
		c.link.Close(err)
		return
	}
	r, name, granted := c.registry, offer.Name, false
	r.update(func() {
		switch {
		case r.clients[c.Instance()] != c:
		case f.Kind == compat.Withdraw:
			r.withdrawLocked(c, name)
		default:
			refusal := r.offerLocked(c, name)
			// Under the lock, so that the answer comes before the first channel.
			c.link.Send(control.ServiceFrame(compat.Offered, name, refusal))
			granted = refusal == ""
		}
	})
	if granted {
		r.log.Info("service has attached", zap.String("service", name), zap.Int("pid", c.pid), zap.Uint16("wire", uint16(c.version)))
	}
}
