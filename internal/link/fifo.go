package link

import (
	"sync"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/buffer"
)

// heldOverheadBytes is what a held frame costs beside its payload, so that a
// flood of empty frames meets the same bound as any other.
const heldOverheadBytes = 160

// held is a copy of a frame that has to wait.
type held struct {
	frame     compat.Frame
	payload   *buffer.Buffer
	costBytes int
	next      *held
}

var heldPool sync.Pool

// fifo is a list of held frames.
type fifo struct {
	head, tail *held
	bytes      int
}

// push copies f to the back and returns what that costs.
func (q *fifo) push(f *compat.Frame) int { return q.add(f, false) }

// add copies the payload too, unless that is borrowed.
func (q *fifo) add(f *compat.Frame, borrowed bool) int {
	h, ok := heldPool.Get().(*held)
	if !ok {
		h = new(held)
	}
	h.frame, h.costBytes = *f, heldOverheadBytes
	if len(f.Payload) == 0 {
		h.frame.Payload = nil
	} else if !borrowed {
		h.payload = buffer.Copy(f.Payload)
		h.frame.Payload = h.payload.Bytes
		h.costBytes += cap(h.payload.Bytes)
	}
	if q.tail == nil {
		q.head = h
	} else {
		q.tail.next = h
	}
	q.tail = h
	q.bytes += h.costBytes
	return h.costBytes
}

// pop discards the first frame and returns what it cost.
func (q *fifo) pop() int {
	h := q.head
	cost := h.costBytes
	if q.head = h.next; q.head == nil {
		q.tail = nil
	}
	q.bytes -= cost
	h.payload.Release()
	*h = held{}
	heldPool.Put(h)
	return cost
}

func (q *fifo) clear() int {
	cost := q.bytes
	for q.head != nil {
		q.pop()
	}
	return cost
}
