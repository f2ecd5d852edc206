package tcp

import (
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seamgate/seamgate/fabric"
)

type link struct {
	info   fabric.Info
	socket *socket
	secure *secure // nil on a plain link
	source io.Reader

	out outbox
	in  inbox
	// Each belongs to the goroutine of its direction.
	outExtent, inExtent extent
	pace                pace

	// backlog is set while the socket has refused bytes that are still to go.
	backlog   atomic.Bool
	cause     atomic.Pointer[error]
	closeOnce sync.Once
}

// New returns a plain link over conn. It takes conn over, and closes it on failure.
func New(conn *net.TCPConn, opts Options) (fabric.Link, error) {
	l, err := newLink(conn, opts)
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return l, nil
}

func newLink(conn *net.TCPConn, opts Options) (*link, error) {
	opts = opts.withDefaults()
	if err := opts.check(); err != nil {
		return nil, err
	}
	s, err := newSocket(conn)
	if err != nil {
		return nil, fmt.Errorf("tcp link with %v: %w", conn.RemoteAddr(), err)
	}
	l := &link{
		info: fabric.Info{
			Transport:       fabric.TCP,
			Remote:          fmt.Sprint(conn.RemoteAddr()),
			MaxMessageBytes: MaxMessageBytes,
			Receives:        opts.Receives,
		},
		outExtent: newExtent(opts, 2), // with TLS, one is for the records
		inExtent:  newExtent(opts, 1),
		socket:    s,
		source:    s,
	}
	l.pace.look = l.pace.lookAt
	return l, nil
}

func (l *link) Info() fabric.Info { return l.info }

// err returns why the link ended, or nil.
func (l *link) err() error {
	if cause := l.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

// end records the first cause and returns it. It wakes WaitWritable, and lets
// Recv read what the kernel already holds, but wait for no more.
func (l *link) end(cause error) error {
	cause = fmt.Errorf("tcp link with %s: %w", l.info.Remote, cause)
	if l.cause.CompareAndSwap(nil, &cause) {
		_ = l.socket.conn.SetWriteDeadline(longAgo)
		_ = l.socket.conn.CloseRead()
	}
	return l.err()
}

var longAgo = time.Unix(1, 0)

func (l *link) Close() error {
	l.closeOnce.Do(func() {
		cause := fmt.Errorf("tcp link with %s: %w", l.info.Remote, net.ErrClosed)
		l.cause.CompareAndSwap(nil, &cause)
		l.in.closed.Store(true)
		_ = l.socket.conn.SetDeadline(longAgo)
		l.socket.closeGently()
	})
	return nil
}

func (l *link) Free() {
	l.socket.closing.Wait()
	l.out, l.in.buf = outbox{}, nil
	l.secure, l.source = nil, nil
	l.outExtent.free()
	l.inExtent.free()
}

// grown returns buf with room for needBytes, in at most limitBytes.
func grown(buf []byte, needBytes, limitBytes int) []byte {
	if needBytes <= cap(buf) {
		return buf
	}
	larger := make([]byte, len(buf), min(max(needBytes, 2*cap(buf), firstBufferBytes), limitBytes))
	copy(larger, buf)
	return larger
}
