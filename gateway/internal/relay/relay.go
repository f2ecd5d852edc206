package relay

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/link"
	"github.com/seamgate/seamgate/internal/list"
)

// Relay is the table of paths.
type Relay struct {
	router   Router
	now      func() time.Duration
	maxPaths int

	slowdowns, offeredBytes atomic.Uint64

	mu     sync.Mutex
	ports  map[*Port]struct{}
	parked list.List[*request]
	waits  waits
	stats  Stats
}

// Stats counts what a relay holds and has done.
type Stats struct {
	// Parked counts the requests that wait for a route. Paths includes them.
	Paths, Parked int
	// Resuming counts the parked paths that belong to accepted channels.
	Resuming int
	Resumes  uint64
	// Stuck counts the channels that got no route for half of their resume window.
	Stuck uint64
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
	// unanswered marks the side that a request left on, until its Accept. Only
	// that side's reader touches it once the hop is set.
	unanswered bool
}

// New returns a relay that holds at most maxPaths paths.
func New(router Router, now func() time.Duration, maxPaths int) *Relay {
	return &Relay{router: router, now: now, maxPaths: maxPaths, ports: make(map[*Port]struct{})}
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
	r.waits.sweep(r.now())
	r.mu.Unlock()
	b.flush()
}

// AbortAll ends every channel that has a path here, at both ends, and returns how many.
func (r *Relay) AbortAll(text string) (count int) {
	var b batch
	r.mu.Lock()
	for p := range r.ports {
		for path, h := range p.hops {
			r.end(h, channel.EndFrame(0, channel.Aborted, text), &b)
			b.send(p, channel.EndFrame(path, channel.Aborted, text))
			count++
		}
	}
	r.mu.Unlock()
	b.flush()
	return count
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
