package relay

import (
	"bytes"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/link"
	"github.com/seamgate/seamgate/internal/list"
)

// parkTime is how long a request waits for a route before its opener is told
// why there is none, and asks again.
const parkTime = time.Second

// Route is a Router's answer.
type Route struct {
	// To is the link to send the request on. If it is nil, Reason says why.
	To     *Port
	Reason string
	// Wait says that a route may soon appear, so the request is parked: kept, and
	// routed again at each Retry.
	Wait bool
}

// Router chooses the next link for an Open or a Resume that came in on from.
type Router func(from *Port, terms *channel.Terms) Route

// Relay is the table of paths.
type Relay struct {
	router   Router
	now      func() time.Duration
	maxPaths int

	slowdowns, offeredBytes atomic.Uint64

	mu     sync.Mutex
	parked list.List[*request]
	stats  Stats
}

// Stats counts what a relay holds and has done.
type Stats struct {
	// Parked counts the requests that wait for a route. Paths includes them.
	Paths, Parked int
	// Resuming counts the parked paths that belong to accepted channels.
	Resuming int
	Resumes  uint64
	// Sheds counts the paths that were dropped because a link's queue was full.
	Sheds uint64
	// Refusals counts the requests that met the limit on paths.
	Refusals uint64
	// Slowdowns counts the Slow frames that this relay made.
	Slowdowns uint64
	// OfferedBytes is the payload of all Data frames, passed on or not.
	OfferedBytes uint64
}

// hop is one side of a path.
type hop struct {
	port *Port
	path uint64
	// One of these two is set. They change under both the relay's lock and the port's.
	other   *hop
	request *request
}

// request is an Open or a Resume that has no route yet.
type request struct {
	list.Node[*request]
	from  *hop
	frame compat.Frame
	terms channel.Terms
	since time.Duration
}

// New returns a relay that holds at most maxPaths paths.
func New(router Router, now func() time.Duration, maxPaths int) *Relay {
	return &Relay{router: router, now: now, maxPaths: maxPaths}
}

// Stats returns the relay's counters.
func (r *Relay) Stats() Stats {
	r.mu.Lock()
	defer r.mu.Unlock()
	stats := r.stats
	stats.Parked, stats.Slowdowns, stats.OfferedBytes = r.parked.Len(), r.slowdowns.Load(), r.offeredBytes.Load()
	return stats
}

// Retry routes the parked requests again. Call it when the Router might answer
// otherwise, and a few times a second.
func (r *Relay) Retry() {
	var b batch
	r.mu.Lock()
	for req := r.parked.Front(); req != nil; {
		next := req.Next()
		r.route(req, &b)
		req = next
	}
	r.mu.Unlock()
	b.flush()
}

func (r *Relay) open(p *Port, f *compat.Frame) {
	terms, err := channel.ParseTerms(f.Payload)
	r.mu.Lock()
	defer r.mu.Unlock()
	if p.closed || p.hops[f.Path] != nil {
		return
	}
	if err == nil && r.stats.Paths >= r.maxPaths {
		r.stats.Refusals++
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
	if f.Kind == compat.Resume {
		r.stats.Resumes++
		r.stats.Resuming++
	}
	r.route(req, &p.batch)
}

func (r *Relay) route(req *request, b *batch) {
	from := req.from
	route := r.router(from.port, &req.terms)
	if route.To != nil && route.To.closed {
		route = Route{Wait: true, Reason: "the next link has just ended"}
	}
	switch {
	case route.To != nil:
		r.unpark(req)
		to := &hop{port: route.To, path: route.To.out.NewPath(), other: from}
		to.port.set(to)
		from.port.mu.Lock()
		from.other, from.request = to, nil
		from.port.mu.Unlock()
		req.frame.Path = to.path
		if b.send(to.port, &req.frame) == link.Overfull {
			r.shed(to.port, b)
		}
	case !route.Wait:
		r.remove(from)
		b.send(from.port, channel.DetachFrame(from.path, channel.NoRoute, route.Reason))
	case r.now()-req.since >= parkTime:
		r.remove(from)
		b.send(from.port, channel.DetachFrame(from.path, channel.Broken, route.Reason))
	}
}

func (r *Relay) unpark(req *request) {
	r.parked.Remove(req)
	if req.frame.Kind == compat.Resume {
		r.stats.Resuming--
	}
}

// remove forgets a path, given either side.
func (r *Relay) remove(h *hop) {
	r.stats.Paths--
	h.port.forget(h)
	if h.other != nil {
		h.other.port.forget(h.other)
	} else {
		r.unpark(h.request)
	}
}

// end forgets a path, and passes the frame that ended it to its other side.
func (r *Relay) end(h *hop, f *compat.Frame, b *batch) {
	r.remove(h)
	if h.other != nil {
		f.Path = h.other.path
		b.send(h.other.port, f)
	}
}

// shed drops the largest paths on p until its queue is inside its allowance.
func (r *Relay) shed(p *Port, b *batch) {
	for {
		path, ok := p.out.Shed()
		if !ok {
			return
		}
		r.stats.Sheds++
		if h := p.hops[path]; h != nil {
			r.end(h, channel.DetachFrame(0, channel.Shed, link.ShedText), b)
		}
	}
}
