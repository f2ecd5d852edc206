package channel

import (
	"errors"
	"fmt"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/buffer"
)

// Taker consumes a channel's bytes.
type Taker interface {
	// Take returns how much of p it has used. It must not keep p.
	Take(p []byte) int
}

// errNoMemory is a window that was not reserved, and that the quota cannot cover now that
// it fills. The sender still has what was dropped, and a new path brings a lower limit.
var errNoMemory = errors.New("the receiver is short of memory, and takes back a part of its window")

// receiver is the incoming stream.
type receiver struct {
	unread   buffer.Queue
	received uint64 // without the Fin
	fin      bool

	window  reservation
	limit   uint64 // as last advertised
	acked   uint64 // as last advertised
	ackDue  bool
	starved bool // the sender has asked for a wider window
}

// Unread returns bytes that have arrived and wait, from offset on; there may
// be more behind them. They are valid until they are consumed.
func (c *Channel) Unread(offset int) []byte { return c.recv.unread.Peek(offset) }

// UnreadBytes returns how many bytes wait.
func (c *Channel) UnreadBytes() int { return c.recv.unread.Len() }

// Consume drops the first n unread bytes, which opens the window by as much.
func (c *Channel) Consume(n int) {
	c.recv.unread.Drop(n)
	c.recv.account()
}

// ReadClosed reports whether the incoming stream has arrived whole.
func (c *Channel) ReadClosed() bool { return c.recv.fin }

// ReceivedBytes returns how much of the incoming stream has arrived.
func (c *Channel) ReceivedBytes() uint64 { return c.recv.received }

func (r *receiver) accept(f *compat.Frame, take Taker) error {
	r.ackDue = r.ackDue || f.Flags&compat.AckNow != 0
	r.starved = r.starved || f.Flags&compat.Starved != 0
	payload, fin := f.Payload, f.Flags&compat.Fin != 0
	if len(payload) == 0 && !fin {
		return nil
	}
	if r.fin || f.Offset != r.received {
		return fmt.Errorf("the far endpoint sent offset %d where %d was due", f.Offset, r.ack())
	}
	if uint64(len(payload)) > r.limit-r.received {
		return fmt.Errorf("the far endpoint sent past the limit %d", r.limit)
	}
	r.received += uint64(len(payload))
	r.fin = fin
	if r.unread.Len() == 0 && len(payload) > 0 {
		payload = payload[take.Take(payload):]
	}
	return r.keep(payload)
}

// keep queues the end of what has just arrived, or as much of it as memory allows.
func (r *receiver) keep(p []byte) (err error) {
	w := &r.window
	if needBytes := r.unread.Len() + len(p); needBytes > w.heldBytes {
		if over := min(needBytes-w.quota.cover(w.heldBytes), len(p)); over > 0 {
			p, err = p[:len(p)-over], errNoMemory
			r.received, r.fin = r.received-uint64(over), false
		}
	}
	r.unread.Append(nil, p)
	r.account()
	return err
}

// account brings the charge up to date. A busy window that shrinks stays charged for
// what it has promised.
func (r *receiver) account() {
	usedBytes := r.unread.Len()
	if r.window.busy {
		usedBytes = max(usedBytes, min(int(r.limit-r.consumed()), r.window.heldBytes))
	}
	r.window.hold(usedBytes)
}

func (r *receiver) ack() uint64 {
	if r.fin {
		return r.received + 1
	}
	return r.received
}

func (r *receiver) consumed() uint64 { return r.received - uint64(r.unread.Len()) }

// due reports whether the sender needs to hear from this end without waiting
// for data to go its way.
func (r *receiver) due() bool {
	if r.fin {
		return r.ackDue
	}
	return r.ackDue || r.shouldGrow() || r.consumed()+uint64(r.window.sizeBytes)*3/4 >= r.limit
}

// A wider window helps only if the reader keeps up; otherwise it is a longer queue.
func (r *receiver) shouldGrow() bool { return r.starved && r.unread.Len() == 0 }

func (r *receiver) advertise() (ack, limit uint64) {
	size := r.window.sizeBytes
	if r.shouldGrow() {
		size, r.starved, r.window.busy = 2*size, false, true
	}
	r.window.fit(max(size, initialBytes))
	r.account()
	r.limit = max(r.limit, r.consumed()+uint64(r.window.sizeBytes))
	r.acked, r.ackDue = r.ack(), false
	return r.acked, r.limit
}

// restart returns the limit for a new path. Nothing is in flight on it, so this
// is the one moment at which a limit can be taken back.
func (r *receiver) restart() uint64 {
	r.limit = r.received
	_, limit := r.advertise()
	return limit
}
