package registry

import (
	"errors"
	"fmt"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/gateway/internal/relay"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/control"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/link"
	"github.com/seamgate/seamgate/internal/presence"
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
	// lockedIn is the lock file in which it had its lock when it attached, or zero.
	lockedIn ident.ID
	// withdrawn holds the names that it has served with no lock and given up, until
	// it has no channel left to them. The registry's lock guards it.
	withdrawn map[string]struct{}
}

// Attach adds a client. The caller has it handle the link, and calls Detach
// when that has ended. pid is zero if the kernel cannot name the process here.
func (r *Registry) Attach(l *link.Link, result negotiate.Result, pid int) *Client {
	c := &Client{registry: r, link: l, port: r.relay.Add(l, ""), peer: result.Peer, version: result.Version, pid: pid}
	c.lockedIn, c.withdrawn = r.lockFileOf(c.Instance()), make(map[string]struct{})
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
	if r.judge(c.Instance(), channel.Proof{File: c.lockedIn}) == presence.Gone {
		c.port.CloseGone(r.goneText())
	} else {
		c.port.Close("the far endpoint has detached from node " + r.node)
	}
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
		if f.Kind == compat.Open || f.Kind == compat.Resume || f.Kind == compat.Accept {
			f.Payload = c.registry.host.bind(f.Kind, f.Payload)
		}
		c.port.Frame(f)
	case f.Kind == compat.Offer || f.Kind == compat.Withdraw:
		c.changeService(f)
	case f.Kind == compat.Report:
		if report := c.queries.take(f); report != nil {
			c.forgetFinished(report)
		}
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
