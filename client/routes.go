package client

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/seamgate/seamgate/internal/endpoint"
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
	callers   callers
	messages  *record.Sender
	successor record.Successor
	dialling  int
	chooser   *chooser // nil unless the target has several nodes
}

// callers holds a short and a long one for each depth so far.
type callers struct {
	all     []*record.Caller
	choices endpoint.Choices // nil unless the target has several nodes
}

func (cs *callers) idle() bool {
	return !slices.ContainsFunc(cs.all, func(c *record.Caller) bool { return !c.Idle() })
}

func (cs *callers) load() (calls int) {
	for _, c := range cs.all {
		calls += c.Load()
	}
	return calls
}

// allCallers includes those of each node that a chooser spreads calls over.
func (r *route) allCallers() []*record.Caller {
	all := slices.Clone(r.callers.all)
	if r.chooser != nil {
		for _, node := range slices.Sorted(maps.Keys(r.chooser.byNode)) {
			all = append(all, r.chooser.byNode[node].all...)
		}
	}
	return all
}

func (r *route) caller(c *Client, depth, sizeBytes int) *record.Caller {
	index := 2 * depth
	if sizeBytes > record.WholeBytes {
		index++
	}
	cs := &r.callers
	if r.chooser != nil && len(r.chooser.spread) > 0 {
		cs = r.chooser.next()
	}
	for len(cs.all) <= index {
		caller := record.NewCaller(c.endpoint, r.target, &c.quota)
		caller.SetDepth(len(cs.all) / 2)
		caller.Share(&r.successor)
		caller.Choose(cs.choices)
		cs.all = append(cs.all, caller)
	}
	caller := cs.all[index]
	if cs != &r.callers && caller.Idle() && slices.ContainsFunc(r.allCallers(), func(other *record.Caller) bool { return other.Node() != "" }) {
		caller.Continue()
	}
	return caller
}

func (r *route) idle(now time.Duration) bool {
	all := callers{all: r.allCallers()}
	return all.idle() && r.dialling == 0 && r.messages.Idle() && now >= r.successor.Until()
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
		if target.Several() {
			c.chooseFor(r)
		}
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
		for _, caller := range r.callers.all {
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
	maps.DeleteFunc(rs.byTarget, func(_ ident.Target, r *route) bool {
		idle := r.idle(now)
		if idle && r.chooser != nil {
			r.chooser.stop()
		}
		return idle
	})
	rs.byText = make(map[string]*route)
	rs.sweepAt = max(4*len(rs.byTarget), minSweepRoutes)
}

func (rs *routes) close() {
	for _, r := range rs.byTarget {
		for _, caller := range r.allCallers() {
			caller.Close(ErrClosed)
		}
		r.messages.Close(ErrClosed)
	}
}
