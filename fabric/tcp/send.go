package tcp

import "encoding/binary"

// outbox holds framed messages. It starts again from the front only when all
// of it has gone out, so that a slow socket causes no copying.
type outbox struct {
	buf       []byte
	sentBytes int
}

func (l *link) Reserve(sizeBytes int) []byte {
	if sizeBytes < 0 || sizeBytes > MaxMessageBytes {
		panic("tcp: reservation outside 0 to MaxMessageBytes")
	}
	start := len(l.out.buf) + lengthBytes
	end := start + sizeBytes
	if end > l.bufferBytes || l.cause.Load() != nil {
		return nil
	}
	l.out.buf = grown(l.out.buf, end, l.bufferBytes)
	return l.out.buf[start:end:end]
}

func (l *link) Commit(sizeBytes int) {
	if sizeBytes > 0 {
		buf := binary.BigEndian.AppendUint32(l.out.buf, uint32(sizeBytes))
		l.out.buf = buf[:len(buf)+sizeBytes]
	}
}

func (l *link) Flush() bool {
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
	l.backlog.Store(!done)
	return done
}

// writeTo writes what the socket takes now, and reports whether that was all.
func (o *outbox) writeTo(s *socket) (bool, error) {
	if len(o.buf) == 0 {
		return true, nil
	}
	n, err := s.writeNow(o.buf[o.sentBytes:])
	if o.sentBytes += n; o.sentBytes < len(o.buf) {
		return false, err
	}
	o.buf, o.sentBytes = o.buf[:0], 0
	return true, nil
}

func (l *link) WaitWritable() error {
	if l.backlog.Load() {
		if err := l.socket.waitWritable(); err != nil {
			return l.end(err)
		}
	}
	return l.err()
}
