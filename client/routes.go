package client

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/record"
)

// minSweepRoutes is the number of targets at which unused ones are first forgotten.
const minSweepRoutes = 256

// route is the client's traffic to one target. Each sort has a channel of its
// own, so that neither a long request nor a slow one-way handler holds up
// short calls, and no handler's call waits behind its callers'.
type route struct {
	target    ident.Target
	callers   []*record.Caller // a short and a long one for each depth so far
	messages  *record.Sender
	successor record.Successor
}

func (r *route) caller(c *Client, depth, sizeBytes int) *record.Caller {
	index := 2 * depth
	if sizeBytes > record.WholeBytes {
		index++
	}
	for len(r.callers) <= index {
		caller := record.NewCaller(c.endpoint, r.target, &c.quota)
		caller.SetDepth(len(r.callers) / 2)
		caller.Share(&r.successor)
		r.callers = append(r.callers, caller)
	}
	return r.callers[index]
}

func (r *route) idle(now time.Duration) bool {
	busy := slices.ContainsFunc(r.callers, func(c *record.Caller) bool { return !c.Idle() })
	return !busy && r.messages.Idle() && now >= r.successor.Until()
}

type routes struct {
	byTarget map[ident.Target]*route
	byText   map[string]*route // spares the hot path from parsing
	node     string            // that a target with none stands for
	sweepAt  int
}

// routeFor returns the route that an operation takes, or why it cannot start.
// in is ctx's scope.
func (c *Client) routeFor(ctx context.Context, in *scope, text string, sizeBytes int) (*route, error) {
	r, err := c.routes.find(c, text)
	if err != nil {
		return nil, err
	}
	switch {
	// Handlers that are finishing may need to make calls, and not all pass their context on.
	case c.ended || c.closed && c.workers.running == 0:
		err = ErrClosed
	case ctx.Err() != nil:
		err = ctx.Err()
	case in.err != nil:
		err = in.err
	default:
		err = checkSize(sizeBytes)
	}
	if err != nil {
		return nil, notDelivered(r.target, err)
	}
	return r, nil
}

func (rs *routes) find(c *Client, text string) (*route, error) {
	if rs.node != c.node {
		rs.rename(c.node)
	}
	if r := rs.byText[text]; r != nil {
		return r, nil
	}
	target, err := ident.ParseTarget(text)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotDelivered, err)
	}
	// Both ways to write a local target share one order of messages.
	if target.Node == "" {
		target.Node = c.node
	}
	return rs.add(c, text, target), nil
}

func (rs *routes) add(c *Client, text string, target ident.Target) *route {
	if len(rs.byText) >= rs.sweepAt {
		rs.sweep(c.endpoint.Now())
	}
	r := rs.byTarget[target]
	if r == nil {
		r = &route{target: target, messages: record.NewSender(c.endpoint, target, &c.quota)}
		r.messages.Share(&r.successor)
		rs.byTarget[target] = r
	}
	rs.byText[text] = r
	return r
}

// rename follows a gateway that has come back under another name. The local
// routes are kept, since their channels may live on over direct links.
func (rs *routes) rename(node string) {
	for _, r := range slices.Collect(maps.Values(rs.byTarget)) {
		renamed := ident.Target{Service: r.target.Service, Node: node}
		if r.target.Node != rs.node || rs.byTarget[renamed] != nil {
			continue
		}
		delete(rs.byTarget, r.target)
		r.target, rs.byTarget[renamed] = renamed, r
		r.messages.Retarget(renamed)
		for _, caller := range r.callers {
			caller.Retarget(renamed)
		}
	}
	rs.node = node
	clear(rs.byText)
}

func (rs *routes) sweep(now time.Duration) {
	if rs.byTarget == nil {
		rs.byTarget = make(map[ident.Target]*route)
	}
	maps.DeleteFunc(rs.byTarget, func(_ ident.Target, r *route) bool { return r.idle(now) })
	rs.byText = make(map[string]*route)
	rs.sweepAt = max(4*len(rs.byTarget), minSweepRoutes)
}

func (rs *routes) close() {
	for _, r := range rs.byTarget {
		for _, caller := range r.callers {
			caller.Close(ErrClosed)
		}
		r.messages.Close(ErrClosed)
	}
}
