package link

import (
	"sync/atomic"
	"time"
)

const (
	// shiftTick is how often a reader's absence is checked. One that is seen at
	// the same work twice is relieved, so frames wait for two ticks at most.
	shiftTick = time.Millisecond
	// After idleTicks with no work the checks stop, until there is some again.
	idleTicks = 4
)

// Shift is the Handler of one reading goroutine, which between batches does the
// work that they brought. That spares the wake-up of another goroutine.
type Shift interface {
	Handler
	// Due follows each batch, and reports whether there is work.
	Due() bool
	// Work may block, and may end its goroutine.
	Work()
	// End says that the goroutine reads no more, and that others must take what
	// work it has not begun. It may be called during Work.
	End()
}

// RunShifts is Run for a reader that has other work too. If that keeps it away
// from the link, another goroutine takes its place, with a new Shift from begin.
// It returns without waiting for a goroutine that is at work.
func (l *Link) RunShifts(begin func() Shift) error {
	return l.run(func() error {
		r := &roster{link: l, left: make(chan struct{}, 1), failed: make(chan error, 1)}
		for {
			shift := begin()
			go r.read(shift)
			err := r.watch()
			if shift.End(); err != nil {
				return err
			}
		}
	})
}

// roster settles which goroutine reads a link.
type roster struct {
	link *Link
	// moves counts the reader's leavings and returns, so it is odd while the link
	// has none. Whoever makes it even again decides who reads next.
	moves   atomic.Uint64
	watched atomic.Bool
	left    chan struct{}
	failed  chan error
}

func (r *roster) read(shift Shift) {
	for {
		if err := r.link.Step(shift); err != nil {
			r.failed <- err
			return
		}
		if !shift.Due() {
			continue
		}
		away := r.moves.Add(1)
		if !r.watched.Load() && !r.watched.Swap(true) {
			nudge(r.left)
		}
		if shift.Work(); !r.moves.CompareAndSwap(away, away+1) {
			return
		}
	}
}

// watch returns the link's failure, or nil once it has relieved the reader.
func (r *roster) watch() error {
	ticker := time.NewTicker(shiftTick)
	defer ticker.Stop()
	seen, unmoved := r.moves.Load(), 0
	for {
		select {
		case err := <-r.failed:
			return err
		case <-r.left:
			ticker.Reset(shiftTick)
		case <-ticker.C:
		}
		switch moves := r.moves.Load(); {
		case moves != seen:
			seen, unmoved = moves, 0
		case moves%2 == 1 && r.moves.CompareAndSwap(moves, moves+1):
			return nil
		case unmoved < idleTicks:
			unmoved++
		default:
			// A reader that left before it saw this is caught by the second look.
			if r.watched.Store(false); r.moves.Load() == seen {
				ticker.Stop()
			}
		}
	}
}
