package link

import (
	"sync/atomic"
	"time"
)

// awayTime is how long a reader may be at other work before it is relieved. It
// outlasts the gaps in steady traffic, so that its timer seldom runs out.
const awayTime = 4 * time.Millisecond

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
		r := &roster{link: l, overdue: time.NewTimer(awayTime), failed: make(chan error, 1)}
		defer r.overdue.Stop()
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
	overdue *time.Timer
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
		// In this order, the timer cannot run out before it would be heeded.
		away := r.moves.Add(1)
		r.overdue.Reset(awayTime)
		if shift.Work(); !r.moves.CompareAndSwap(away, away+1) {
			return
		}
	}
}

// watch returns the link's failure, or nil once it has relieved the reader.
func (r *roster) watch() error {
	for {
		select {
		case err := <-r.failed:
			return err
		case <-r.overdue.C:
			if moves := r.moves.Load(); moves%2 == 1 && r.moves.CompareAndSwap(moves, moves+1) {
				return nil
			}
		}
	}
}
