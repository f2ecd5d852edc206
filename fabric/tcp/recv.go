package tcp

import (
	"encoding/binary"
	"errors"
	"io"
	"sync/atomic"
	"time"
)

// ErrFraming says that the peer sent something other than framed messages.
var ErrFraming = errors.New("the peer does not speak Seamgate's framing: check the address, and that both ends or neither have a cluster key")

// cheapMoveBytes is a fragment that costs less to move than a shorter read would.
const cheapMoveBytes = 4 << 10

// inbox holds received bytes; those from start on have not been lent yet.
type inbox struct {
	buf   []byte
	start int
	// err waits here until the messages before it have been handed out.
	err    error
	closed atomic.Bool
	// See fabric.Framer.
	checked   bool
	restLimit time.Duration
}

func (l *link) Recv(batch [][]byte) (int, error) {
	in := &l.in
	// Close discards input, so bytes read after it may have a gap before them.
	for !in.closed.Load() {
		n, frameBytes := in.split(batch)
		if n > 0 || len(batch) == 0 {
			return n, nil
		}
		if in.err != nil {
			if errors.Is(in.err, io.EOF) && in.start < len(in.buf) {
				in.err = io.ErrUnexpectedEOF
			}
			return 0, l.end(in.err)
		}
		in.makeRoom(frameBytes, &l.inExtent)
		if room := in.buf[len(in.buf):cap(in.buf)]; in.restLimit > 0 && in.start < len(in.buf) {
			n, in.err = l.readRest(room)
		} else {
			n, in.err = l.source.Read(room)
		}
		in.buf = in.buf[:len(in.buf)+n]
	}
	return 0, l.err()
}

// Release has nothing to do: only the next Recv reuses the buffer.
func (l *link) Release() {}

// split lends the whole messages at hand. If it runs out, it also returns the
// size of the frame that comes next, as far as that is known.
func (in *inbox) split(batch [][]byte) (n, frameBytes int) {
	for ; n < len(batch); n++ {
		rest := in.buf[in.start:]
		if len(rest) < lengthBytes {
			return n, lengthBytes
		}
		length, err := parseLength(binary.BigEndian.Uint32(rest), in.checked)
		if err != nil {
			in.err = err
			return n, 0
		}
		end := lengthBytes + length
		if len(rest) < end {
			return n, end
		}
		batch[n] = rest[lengthBytes:end:end]
		in.start += end
	}
	return n, 0
}

// makeRoom prepares for a read. The buffer grows only when bytes have really
// filled it, never for a length that the peer merely announced.
func (in *inbox) makeRoom(frameBytes int, e *extent) {
	rest := in.buf[in.start:]
	e.allows(len(in.buf))
	switch {
	case len(in.buf) == cap(in.buf) && e.allows(cap(in.buf)+1):
		in.buf = append(grown(in.buf[:0], cap(in.buf)+1, e.limitBytes), rest...)
	case e.review() && cap(in.buf) > e.limitBytes:
		in.buf = append(make([]byte, 0, e.limitBytes), rest...)
	case in.start > 0 && (len(rest) <= cheapMoveBytes || in.start+frameBytes > cap(in.buf)):
		in.buf = in.buf[:copy(in.buf, rest)]
	default:
		return
	}
	in.start = 0
}
