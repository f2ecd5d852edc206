package client

import (
	"context"
	"net"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/record"
)

const network = "seamgate"

// Addr is the net.Addr of a stream's end. Service is empty at the end that dialled.
type Addr struct {
	Service, Node string
}

// Network returns "seamgate".
func (Addr) Network() string { return network }

// String returns "service@node", or the node alone.
func (a Addr) String() string {
	if a.Service == "" {
		return a.Node
	}
	return ident.Target(a).String()
}

// Dial opens a byte stream to a service that was offered with Listen or with a
// gateway's --expose. ctx bounds only the dial, whose error matches
// ErrNotDelivered.
//
// The stream lives through gateway restarts as a call does. If it is lost, reads
// and writes fail with ErrOutcomeUnknown; io.EOF always means that the far end's
// stream arrived whole. Like a *net.TCPConn, it has a CloseWrite method.
func (c *Client) Dial(ctx context.Context, target string) (net.Conn, error) {
	conn, err := c.dial(ctx, target)
	return conn, c.explain(err)
}

func (c *Client) dial(ctx context.Context, target string) (net.Conn, error) {
	e, fromHandler := c.endpoint, scopeOf(ctx).depth() > 0
	e.Lock()
	defer e.Unlock()
	r, err := c.routeFor(ctx, &noScope, target, 0)
	if err != nil {
		return nil, err
	}
	s := newStream(e)
	s.local, s.remote = Addr{Node: c.node}, Addr(r.target)
	if s.conn, err = e.Open(channel.Terms{Target: r.target, Kind: channel.Stream, FromHandler: fromHandler}, &c.quota, s); err != nil {
		return nil, notDelivered(r.target, err)
	}
	s.conn.Persist(r.successor.Until())
	s.successor = &r.successor
	departures := r.successor.Departures()
	if r.chooser != nil {
		s.conn.Choose(r.chooser.nextStream())
	}
	r.dialling++
	defer func() { r.dialling-- }()
	for s.conn.Phase() == channel.Connecting && ctx.Err() == nil {
		e.Unlock()
		select {
		case <-s.writing.changed:
		case <-ctx.Done():
		}
		e.Lock()
	}
	switch {
	case s.conn.Accepted():
		s.remote = Addr(s.conn.Terms().Target)
		r.successor.Arrived(s.conn.Instance(), departures)
		return s, nil
	case c.ended:
		err = ErrClosed
	case s.conn.Phase() == channel.Ended:
		err = record.CauseOf(s.conn.Ending())
	default:
		err = ctx.Err()
	}
	s.conn.End(channel.Aborted, "the dial was given up")
	s.shut()
	return nil, notDelivered(r.target, err)
}
