package link

import (
	"sync"
	"sync/atomic"

	"github.com/seamgate/seamgate/compat"
)

// localRounds bounds how long one goroutine delivers for the others.
const localRounds = 16

// Local joins a relay to an endpoint in the same process, with no goroutine
// and no credit between them.
//
// Frames to the endpoint are handed over at once. Frames from it are queued
// until Flush, since it sends them under a lock that the relay may need on
// their behalf. Its channels' windows bound that queue.
type Local struct {
	// Both must be set before a frame is sent.
	Relay, Endpoint Handler

	paths atomic.Uint64

	mu         sync.Mutex
	queued     fifo
	delivering bool
	loans      *Loans // nil until the first
}

// ToEndpoint returns the port that the relay sends on.
func (l *Local) ToEndpoint() Port { return toEndpoint{localPort{l}} }

// ToRelay returns the port that the endpoint sends on.
func (l *Local) ToRelay() Port { return toRelay{localPort{l}} }

type localPort struct{ *Local }

func (p localPort) NewPath() uint64    { return p.paths.Add(1) }
func (localPort) Drop(uint64)          {}
func (localPort) Shed() (uint64, bool) { return 0, false }

type toEndpoint struct{ localPort }

func (p toEndpoint) Send(f *compat.Frame) Pressure {
	p.Endpoint.Frame(f)
	return Easy
}

func (p toEndpoint) Lend(f *compat.Frame) Pressure { return p.Send(f) }

func (p toEndpoint) Flush() { p.Endpoint.EndBatch() }

type toRelay struct{ localPort }

func (p toRelay) Send(f *compat.Frame) Pressure {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.queued.push(f)
	return Easy
}

func (p toRelay) Lend(f *compat.Frame) Pressure { return p.Send(f) }

func (p toRelay) Borrow(f *compat.Frame, loans *Loans) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.queued.add(f, true)
	p.loans = loans
	loans.made.Add(1)
}

// Flush delivers the queue, unless another call, perhaps further up this very
// stack, is doing so and will see the new frames.
func (p toRelay) Flush() {
	p.mu.Lock()
	idle := !p.delivering && p.queued.head != nil
	p.delivering = p.delivering || idle
	p.mu.Unlock()
	if idle {
		p.deliver()
	}
}

func (l *Local) deliver() {
	for range localRounds {
		l.mu.Lock()
		frames, loans := l.queued, l.loans
		var made uint64
		if loans != nil {
			made = loans.Made()
		}
		l.queued, l.delivering = fifo{}, frames.head != nil
		l.mu.Unlock()
		if frames.head == nil {
			return
		}
		for h := frames.head; h != nil; h = h.next {
			l.Relay.Frame(&h.frame)
		}
		l.Relay.Repay()
		if frames.clear(); loans != nil {
			loans.ended.Store(made)
		}
		l.Relay.EndBatch()
	}
	go l.deliver()
}
