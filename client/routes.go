package client

import (
	"context"
	"fmt"
	"maps"

	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/record"
)

// minSweepRoutes is the number of targets at which unused ones are first forgotten.
const minSweepRoutes = 256

// route is the client's traffic to one target. Each sort has a channel of its
// own, so that neither a long request nor a slow one-way handler holds up
// short calls.
type route struct {
	target      ident.Target
	short, long *record.Caller
	messages    *record.Sender
}

type routes struct {
	byTarget map[ident.Target]*route
	byText   map[string]*route // spares the hot path from parsing
	sweepAt  int
}

// routeFor returns the route that an operation takes, or why it cannot start.
func (c *Client) routeFor(ctx context.Context, text string, msg []byte) (*route, error) {
	r := c.routes.byText[text]
	if r == nil {
		target, err := c.parseTarget(text)
		if err != nil {
			return nil, err
		}
		r = c.routes.add(c, text, target)
	}
	err := checkSize(msg)
	if c.closed {
		err = ErrClosed
	} else if ctx.Err() != nil {
		err = ctx.Err()
	}
	if err != nil {
		return nil, notDelivered(r.target, err)
	}
	return r, nil
}

// parseTarget spells out the local node, so that both ways to write a local
// target share one order of messages.
func (c *Client) parseTarget(text string) (ident.Target, error) {
	target, err := ident.ParseTarget(text)
	if err != nil {
		return target, fmt.Errorf("%w: %w", ErrNotDelivered, err)
	}
	if target.Node == "" {
		target.Node = c.node
	}
	return target, nil
}

func (rs *routes) add(c *Client, text string, target ident.Target) *route {
	if len(rs.byText) >= rs.sweepAt {
		rs.sweep()
	}
	r := rs.byTarget[target]
	if r == nil {
		r = &route{
			target:   target,
			short:    record.NewCaller(c.endpoint, target, &c.quota),
			long:     record.NewCaller(c.endpoint, target, &c.quota),
			messages: record.NewSender(c.endpoint, target, &c.quota),
		}
		rs.byTarget[target] = r
	}
	rs.byText[text] = r
	return r
}

func (rs *routes) sweep() {
	if rs.byTarget == nil {
		rs.byTarget = make(map[ident.Target]*route)
	}
	maps.DeleteFunc(rs.byTarget, func(_ ident.Target, r *route) bool {
		return r.short.Idle() && r.long.Idle() && r.messages.Idle()
	})
	rs.byText = make(map[string]*route)
	rs.sweepAt = max(4*len(rs.byTarget), minSweepRoutes)
}

func (rs *routes) close() {
	for _, r := range rs.byTarget {
		r.short.Close(ErrClosed)
		r.long.Close(ErrClosed)
		r.messages.Close(ErrClosed)
	}
}
