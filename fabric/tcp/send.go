package tcp

import (
	"encoding/binary"
	"time"

	"github.com/seamgate/seamgate/internal/nowait"
)

// outbox holds framed messages. It starts again from the front only when all
// of it has gone out, so that a slow socket causes no copying.
type outbox struct {
	buf       []byte
	sentBytes int
	// loans are the parts of buf that lie elsewhere, in order. A flush ends them.
	loans  []loan
	chunks [][]byte
	// checked gives each length its check.
	checked bool
}

type loan struct {
	offsetBytes int
	bytes       []byte
}

// maxLoans keeps a flush to one system call. Each loan adds two chunks.
const maxLoans = (nowait.MaxChunks - 1) / 2

func (l *link) Reserve(sizeBytes int) []byte {
	if sizeBytes < 0 || sizeBytes > MaxMessageBytes {
		panic("tcp: reservation outside 0 to MaxMessageBytes")
	}
	start := len(l.out.buf) + lengthBytes
	end := start + sizeBytes
	if l.cause.Load() != nil || !l.outExtent.allows(end) {
		return nil
	}
	l.out.buf = grown(l.out.buf, end, l.outExtent.limitBytes)
	return l.out.buf[start:end:end]
}

// Borrow implements fabric.Borrower.
func (l *link) Borrow(offsetBytes int, p []byte) {
	o := &l.out
	if offsetBytes += len(o.buf) + lengthBytes; len(o.loans) < maxLoans {
		o.loans = append(o.loans, loan{offsetBytes, p})
	} else {
		copy(o.buf[offsetBytes:offsetBytes+len(p)], p)
	}
}

func (l *link) Commit(sizeBytes int) {
	if sizeBytes > 0 {
		prefix := uint32(sizeBytes)
		if l.out.checked {
			prefix = withCheck(prefix)
		}
		buf := binary.BigEndian.AppendUint32(l.out.buf, prefix)
		l.out.buf = buf[:len(buf)+sizeBytes]
	}
}

func (l *link) Flush() bool {
	defer l.out.repay()
	if l.cause.Load() != nil {
		return false
	}
	var done bool
	var err error
	if l.secure != nil {
		done, err = l.secure.flush(&l.out)
	} else {
		done, err = l.out.writeTo(l.socket)
	}
	if err != nil {
		_ = l.end(err)
		return false
	}
	if l.backlog.Store(!done); done && l.outExtent.review() {
		l.shrinkOut()
	}
	return done
}

// shrinkOut drops the send buffers, which are empty. They grow again as they are used.
func (l *link) shrinkOut() {
	l.out.buf = nil
	if l.secure != nil {
		l.secure.records.shrink()
	}
}

// writeTo writes what the socket takes now, and reports whether that was all.
func (o *outbox) writeTo(s *socket) (bool, error) {
	if len(o.buf) == 0 {
		return true, nil
	}
	n, err := s.writeNow(o.unsent())
	if o.sentBytes += n; o.sentBytes < len(o.buf) {
		return false, err
	}
	o.reset()
	return true, nil
}

// unsent returns the bytes that are still to go, where they lie.
func (o *outbox) unsent() [][]byte {
	chunks, at := o.chunks[:0], o.sentBytes
	for _, l := range o.loans {
		if at < l.offsetBytes {
			chunks = append(chunks, o.buf[at:l.offsetBytes])
		}
		chunks, at = append(chunks, l.bytes), l.offsetBytes+len(l.bytes)
	}
	if at < len(o.buf) {
		chunks = append(chunks, o.buf[at:])
	}
	o.chunks = chunks
	return chunks
}

func (o *outbox) reset() { o.buf, o.sentBytes = o.buf[:0], 0 }

// repay copies what is left of the loans. It forgets them all, since their
// memory may be unmapped while the link is still reachable.
func (o *outbox) repay() {
	for _, l := range o.loans {
		if end := l.offsetBytes + len(l.bytes); o.sentBytes < end && end <= len(o.buf) {
			copy(o.buf[l.offsetBytes:], l.bytes)
		}
	}
	clear(o.loans)
	clear(o.chunks)
	o.loans = o.loans[:0]
}

func (l *link) WaitWritable() error {
	if l.pace.deviceFull.Load() && l.err() == nil {
		time.Sleep(deviceWait)
	}
	if l.backlog.Load() || l.pace.socketFull.Load() {
		if err := l.socket.waitWritable(); err != nil {
			return l.end(err)
		}
	}
	return l.err()
}
