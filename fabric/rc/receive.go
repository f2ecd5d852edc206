//go:build rc && cgo && linux

package rc

import (
	"fmt"
	"net"
)

// receiver numbers the messages that a link has received. It belongs to the
// goroutine that calls Recv.
type receiver struct {
	arrived func(uintptr) bool // pollArrived, bound once

	lent, released uint64
	// lastIdle is the count at which every receive was last known to be posted.
	lastIdle uint64
}

func (l *link) Recv(batch [][]byte) (int, error) {
	if l.closed.Load() {
		return 0, net.ErrClosed
	}
	h := &l.queue.receive
	if h.done() == l.lent {
		if err := h.poller.wait(l.arrived); err != nil {
			l.end(err)
			h.poll(false)
		}
	}
	if h.done() == l.lent {
		if err := h.err(); err != nil {
			// Receives are flushed when a send fails, and the send knows why.
			l.collectSends()
			l.end(fmt.Errorf("RC receive from %s: %w", l.info.Remote, err))
		}
		return 0, l.failure()
	}

	count := int(min(h.done()-l.lent, uint64(len(batch))))
	for i := range count {
		sizeBytes := int(*h.length(l.lent))
		if sizeBytes == 0 || sizeBytes > l.info.MaxMessageBytes {
			l.end(fmt.Errorf("%s sent a message of %d bytes on a link that carries 1 to %d", l.info.Remote, sizeBytes, l.info.MaxMessageBytes))
			if i == 0 {
				return 0, l.failure()
			}
			count = i
			break
		}
		batch[i] = h.slot(l.lent, sizeBytes)
		l.lent++
	}
	l.fabric.received.Add(uint64(count))
	return count, nil
}

func (l *link) pollArrived(uintptr) bool {
	h := &l.queue.receive
	h.poll(true)
	if h.done() != l.lent || h.err() != nil {
		return true
	}
	// A failed send wakes this goroutine by flushing a receive. If a whole window
	// has come in since it last slept, there may have been none to flush.
	if l.lent-l.lastIdle >= uint64(l.info.Receives) {
		l.collectSends()
	}
	l.lastIdle = l.lent
	return l.over.Load()
}

func (l *link) Release() {
	if count := int(l.lent - l.released); count > 0 && !l.over.Load() {
		l.queue.postReceives(l.released+uint64(l.info.Receives), count)
	}
	l.released = l.lent
}
