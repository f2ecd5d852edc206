package relay

import (
	"maps"
	"slices"
	"sync"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/link"
)

// Port is a link of a Relay. It implements link.Handler.
type Port struct {
	relay *Relay
	out   link.Port
	node  string

	// Only the link's reader touches these.
	batch batch
	slow  compat.Frame
	lent  bool // another link still points to a payload of this batch
	// offeredBytes is added to the relay's count once a batch, to spare an atomic per frame.
	offeredBytes uint64

	// Changing hops needs both mu and the relay's lock, so either is enough to read it.
	mu   sync.Mutex
	hops map[uint64]*hop

	closed bool // under the relay's lock
}

// Add joins a link to the relay. node names the gateway at its far end, and is
// empty for an endpoint.
func (r *Relay) Add(out link.Port, node string) *Port {
	p := &Port{relay: r, out: out, node: node, hops: make(map[uint64]*hop)}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ports[p] = struct{}{}
	return p
}

// Node returns the node that was given to Add.
func (p *Port) Node() string { return p.node }

// Paths returns how many paths cross the link.
func (p *Port) Paths() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.hops)
}

// Close detaches every path that crosses the link, and gives text as the cause.
func (p *Port) Close(text string) { p.close(text, false) }

// CloseGone is Close for an endpoint that certainly exists no more: its channels
// end too. A request that it never answered is only detached, since another
// endpoint may take it.
func (p *Port) CloseGone(text string) { p.close(text, true) }

func (p *Port) close(text string, gone bool) {
	var b batch
	r := p.relay
	detach, end := channel.DetachFrame(0, channel.Broken, text), channel.GoneFrame(0, text)
	r.mu.Lock()
	p.closed = true
	delete(r.ports, p)
	// In order, so that the oldest channels resume first and a simulation is repeatable.
	for _, path := range slices.Sorted(maps.Keys(p.hops)) {
		if h := p.hops[path]; h != nil {
			f := *detach
			if gone && !h.unanswered {
				f = *end
			}
			r.end(h, &f, &b)
		}
	}
	r.mu.Unlock()
	b.flush()
}

// Frame implements link.Handler.
func (p *Port) Frame(f *compat.Frame) {
	switch f.Kind {
	case compat.Open, compat.Resume:
		p.relay.open(p, f)
	case compat.Detach, compat.End:
		p.end(f)
	case compat.Accept:
		p.noteAnswer(f.Path)
		p.pass(f)
	default:
		p.pass(f)
	}
}

// Repay implements link.Handler.
func (p *Port) Repay() {
	if p.lent {
		p.lent = false
		p.batch.flush()
	}
}

// EndBatch implements link.Handler.
func (p *Port) EndBatch() {
	if p.offeredBytes > 0 {
		p.relay.offeredBytes.Add(p.offeredBytes)
		p.offeredBytes = 0
	}
	p.batch.flush()
}

func (p *Port) pass(f *compat.Frame) {
	path, bulk := f.Path, f.Kind == compat.Data
	if bulk {
		p.offeredBytes += uint64(len(f.Payload))
	}
	var to *hop
	p.mu.Lock()
	if h := p.hops[f.Path]; h != nil {
		to = h.other
	}
	p.mu.Unlock()
	if to == nil {
		return // the path has ended, and its sender is being told
	}
	f.Path = to.path
	var pressure link.Pressure
	if out := p.batch.add(to.port); bulk && len(f.Payload) >= link.MinLoanBytes {
		p.lent, pressure = true, out.Lend(f)
	} else {
		pressure = out.Send(f)
	}
	switch pressure {
	case link.Easy:
	case link.Crowded:
		if bulk {
			p.relay.slowdowns.Add(1)
			p.slow = compat.Frame{Kind: compat.Slow, Path: path}
			p.batch.send(p, &p.slow)
		}
	case link.Overfull:
		p.relay.mu.Lock()
		p.relay.shed(to.port, &p.batch)
		p.relay.mu.Unlock()
	}
}

func (p *Port) end(f *compat.Frame) {
	r := p.relay
	r.mu.Lock()
	defer r.mu.Unlock()
	p.out.Drop(f.Path)
	if h := p.hops[f.Path]; h != nil {
		r.end(h, f, &p.batch)
	}
}

func (p *Port) noteAnswer(path uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if h := p.hops[path]; h != nil {
		h.unanswered = false
	}
}

func (p *Port) set(h *hop) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hops[h.path] = h
}

func (p *Port) forget(h *hop) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.hops, h.path)
}

// batch remembers the links that have been sent to, to flush each one once.
type batch struct{ ports []*Port }

func (b *batch) send(to *Port, f *compat.Frame) link.Pressure { return b.add(to).Send(f) }

func (b *batch) add(to *Port) link.Port {
	if !slices.Contains(b.ports, to) {
		b.ports = append(b.ports, to)
	}
	return to.out
}

func (b *batch) flush() {
	for _, p := range b.ports {
		p.out.Flush()
	}
	clear(b.ports)
	b.ports = b.ports[:0]
}
