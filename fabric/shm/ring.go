package shm

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// ErrProtocol says that the peer broke the rules of the set-up or of a ring.
var ErrProtocol = errors.New("the peer does not follow Seamgate's shm protocol")

// writer fills a ring. It keeps its own positions, and never reads them back
// from memory that the peer can write.
type writer struct {
	ring
	written, published uint64
	// released is the last head seen. It is read again only when room runs out.
	released uint64
	// skipBytes lies between written and the reserved record.
	skipBytes uint64
}

// reserve returns nil if there is no room.
func (w *writer) reserve(sizeBytes int) ([]byte, error) {
	needBytes, offset := recordBytes(sizeBytes), w.offset(w.written)
	w.skipBytes = 0
	if offset+needBytes > w.sizeBytes() {
		w.skipBytes, offset = w.sizeBytes()-offset, 0
	}
	end := w.written + w.skipBytes + needBytes
	if end-w.released > w.sizeBytes() {
		head := w.head.Load()
		if head-w.released > w.published-w.released {
			return nil, fmt.Errorf("%w: head %d is outside %d to %d", ErrProtocol, head, w.released, w.published)
		}
		if w.released = head; end-head > w.sizeBytes() {
			return nil, nil
		}
	}
	return w.data[offset+headerBytes:][:sizeBytes:sizeBytes], nil
}

func (w *writer) commit(sizeBytes int) {
	if w.skipBytes > 0 {
		binary.NativeEndian.PutUint32(w.data[w.offset(w.written):], wrapMark)
		w.written += w.skipBytes
	}
	binary.NativeEndian.PutUint32(w.data[w.offset(w.written):], uint32(sizeBytes))
	w.written += recordBytes(sizeBytes)
}

// publish reports whether the reader must be woken.
func (w *writer) publish() bool {
	if w.published == w.written {
		return false
	}
	w.published = w.written
	raceRelease()
	w.tail.Store(w.written)
	return claim(w.readerAsleep)
}

// reader empties a ring, with the same distrust as writer.
type reader struct {
	ring
	maxMessageBytes uint32
	taken, released uint64
}

func (r *reader) ready() bool { return r.tail.Load() != r.taken }

// take lends the messages at hand. It stops at half of the ring, so that the
// writer can fill one half while the other is in use. Messages before a fault
// are returned with it.
func (r *reader) take(batch [][]byte) (n int, err error) {
	tail, first := r.tail.Load(), r.taken
	if tail-r.taken > r.sizeBytes()-(r.taken-r.released) {
		return 0, fmt.Errorf("%w: tail %d is outside %d to %d", ErrProtocol, tail, r.taken, r.released+r.sizeBytes())
	}
	for n < len(batch) && r.taken != tail && r.taken-first < r.sizeBytes()/2 {
		offset, skipBytes := r.offset(r.taken), uint64(0)
		length := r.lengthAt(offset)
		if length == wrapMark {
			offset, skipBytes = 0, r.sizeBytes()-offset
			length = r.lengthAt(0)
		}
		if length == 0 || length > r.maxMessageBytes {
			return n, fmt.Errorf("%w: message length %d is outside 1 to %d", ErrProtocol, length, r.maxMessageBytes)
		}
		sizeBytes := recordBytes(int(length))
		if offset+sizeBytes > r.sizeBytes() || skipBytes+sizeBytes > tail-r.taken {
			return n, fmt.Errorf("%w: a message of %d bytes at offset %d runs past the tail or the ring", ErrProtocol, length, offset)
		}
		batch[n] = r.data[offset+headerBytes:][:length:length]
		r.taken += skipBytes + sizeBytes
		n++
	}
	return n, nil
}

// release reports whether the writer must be woken.
func (r *reader) release() bool {
	if r.released == r.taken {
		return false
	}
	r.released = r.taken
	r.head.Store(r.taken)
	return claim(r.writerAsleep)
}
