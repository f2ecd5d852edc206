package relay

import (
	"bytes"
	"fmt"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/link"
	"github.com/seamgate/seamgate/internal/list"
)

// parkTime is how long a request waits for a route before its opener is told
// why there is none, and asks again.
const parkTime = time.Second

// Route is a Router's answer.
type Route struct {
	// To is the link to send the request on. If it is nil, Reason and Cause say why.
	To     *Port
	Reason string
	Cause  channel.Cause
	// Wait says that a route may soon appear, so the request is parked: kept, and
	// routed again at each Retry.
	Wait bool
	// Unlikely adds that no route is being made at present, so an opener that has
	// other nodes to ask is not parked.
	Unlikely bool
	// Gone says that the instance asked for certainly exists no more.
	Gone bool
	// Caller, if set, is written into the terms of an Open.
	Caller string
}

// Router chooses the next link for an Open or a Resume that came in on from.
type Router func(from *Port, terms *channel.Terms) Route

// request is an Open or a Resume that has no route yet.
type request struct {
	list.Node[*request]
	from  *hop
	frame compat.Frame
	terms channel.Terms
	since time.Duration
}

// resumes leaves out inquiries, which travel as a Resume and carry no channel.
func (req *request) resumes() bool { return req.frame.Kind == compat.Resume && !req.terms.Inquiry }

func (r *Relay) open(p *Port, f *compat.Frame) {
	terms, err := channel.ParseTerms(f.Payload)
	if f.Kind == compat.Open {
		// With either, it would be routed as a Resume: past a drain, or to a former holder of the name.
		terms.Instance, terms.Inquiry = ident.ID{}, false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if p.closed || p.hops[f.Path] != nil {
		return
	}
	if err == nil && r.stats.Paths >= r.maxPaths {
		if !terms.Inquiry {
			r.stats.Refusals++
		}
		err = fmt.Errorf("a gateway is at its limit of %d channels: close some, or raise its --memory", r.maxPaths)
	}
	if err != nil {
		p.batch.send(p, channel.DetachFrame(f.Path, channel.NoRoute, err.Error()))
		return
	}
	req := &request{frame: *f, terms: terms, since: r.now()}
	req.frame.Payload = bytes.Clone(f.Payload)
	req.from = &hop{port: p, path: f.Path, request: req}
	p.set(req.from)
	r.parked.PushBack(req)
	r.stats.Paths++
	if req.resumes() {
		r.stats.Resumes++
		r.stats.Resuming++
	}
	r.route(req, &p.batch)
}

func (r *Relay) route(req *request, b *batch) {
	route := r.router(req.from.port, &req.terms)
	if route.To != nil && route.To.closed {
		route = Route{Wait: true, Reason: "the next link has just ended"}
	}
	if route.Caller != "" && req.frame.Kind == compat.Open {
		// A frame over the limit would end the link to the service.
		if req.frame.Payload = channel.AppendCaller(req.frame.Payload, route.Caller); len(req.frame.Payload) > compat.MaxControlBytes {
			route = Route{Reason: fmt.Sprintf("the channel's terms leave no room for the caller's node in %d bytes: send fewer fields", compat.MaxControlBytes)}
		}
	}
	switch {
	case route.To != nil:
		r.passOn(req, route.To, b)
	case route.Gone:
		r.answer(req, channel.GoneFrame(0, route.Reason), b)
	case !route.Wait:
		r.turnAway(req, channel.NoWayFrame(0, channel.NoRoute, route.Cause, route.Reason), b)
	case !r.mayStayParked(req), route.Unlikely && req.terms.Choosing && req.frame.Kind == compat.Open:
		r.turnAway(req, channel.NoWayFrame(0, channel.Broken, route.Cause, route.Reason), b)
	}
}

// mayStayParked keeps the Opens for an absent service from taking the paths that
// others need. An inquiry is repeated anyway.
func (r *Relay) mayStayParked(req *request) bool {
	crowded := req.frame.Kind == compat.Open && r.parked.Len() > max(r.maxPaths/2, 1)
	return !crowded && !req.terms.Inquiry && r.now()-req.since < parkTime
}

func (r *Relay) passOn(req *request, next *Port, b *batch) {
	from := req.from
	r.unpark(req)
	if req.resumes() {
		delete(r.waits.byChannel, req.terms.Channel)
	}
	to := &hop{port: next, path: next.out.NewPath(), other: from, unanswered: true}
	next.set(to)
	from.port.mu.Lock()
	from.other, from.request = to, nil
	from.port.mu.Unlock()
	req.frame.Path = to.path
	if b.send(next, &req.frame) == link.Overfull {
		r.shed(next, b)
	}
}

// turnAway answers a request that its opener may make again.
func (r *Relay) turnAway(req *request, f *compat.Frame, b *batch) {
	if req.resumes() && r.waits.turnedAway(&req.terms, req.since, r.now(), r.maxPaths) {
		r.stats.Stuck++
	}
	r.answer(req, f, b)
}

// answer ends a request that goes no further.
func (r *Relay) answer(req *request, f *compat.Frame, b *batch) {
	r.remove(req.from)
	f.Path = req.from.path
	b.send(req.from.port, f)
}

func (r *Relay) unpark(req *request) {
	r.parked.Remove(req)
	if req.resumes() {
		r.stats.Resuming--
	}
}
