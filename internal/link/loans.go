package link

import (
	"runtime"
	"sync/atomic"

	"github.com/seamgate/seamgate/compat"
)

// Loans counts the payloads that an endpoint has lent to a Local. They end in order, at some
// time after its Flush, so memory that held one is free once Ended has reached what Made was.
type Loans struct{ made, ended atomic.Uint64 }

// Made returns how many there have been.
func (l *Loans) Made() uint64 { return l.made.Load() }

// Ended returns how many are over.
func (l *Loans) Ended() uint64 { return l.ended.Load() }

// Wait returns when none is left. That is soon, since no delivery blocks.
func (l *Loans) Wait() {
	for l.Ended() != l.Made() {
		runtime.Gosched()
	}
}

// Borrower is a Port that would otherwise have to copy what it is lent.
type Borrower interface {
	// Borrow is Send for a frame whose payload stays valid until its loan has ended.
	// Every call on one port has the same loans.
	Borrow(f *compat.Frame, loans *Loans)
}
