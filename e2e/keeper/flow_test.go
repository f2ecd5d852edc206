package keeper

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// The period is a prime, so that no buffer's worth of lost or repeated bytes goes unseen.
	patternPeriod = 1_000_003
	maxWriteBytes = 128 << 10
)

var pattern = func() []byte {
	p := make([]byte, patternPeriod)
	_, _ = rand.NewChaCha8([32]byte{}).Read(p)
	return slices.Concat(p, p[:maxWriteBytes])
}()

// patternAt returns the n bytes that belong at an offset.
func patternAt(offset int64, n int) []byte { return pattern[offset%patternPeriod:][:n] }

// manner is how one direction of a connection is used while the connection lasts.
type manner int

const (
	// once writes, and ends its stream at once.
	once manner = iota
	// paced keeps writing.
	paced
	// idle writes at the start and at the end.
	idle
	// blocked writes all that fits, for a reader that waits until the end.
	blocked
)

// leg is one direction of a flow.
type leg struct {
	manner manner
	// resets has the writer end the connection with a reset.
	resets bool
	origin int64 // in the pattern

	sent, received atomic.Int64
	// ended is set before the writer ends its stream, when sent is final.
	ended atomic.Bool
}

// flow is one connection, of which both ends check every byte and how it ends.
type flow struct {
	id            uint64
	kind, network string
	// legs are the client's and then the server's.
	legs [2]leg
	pace time.Duration
	// over is closed when the connection has lasted long enough.
	over <-chan struct{}
	// arrived is set when the server has read the id. served has its verdict.
	arrived atomic.Bool
	served  chan error
}

func (f *flow) String() string {
	return fmt.Sprintf("%s %s connection %d (up %d of %d bytes, down %d of %d)", f.kind, f.network, f.id,
		f.legs[0].received.Load(), f.legs[0].sent.Load(), f.legs[1].received.Load(), f.legs[1].sent.Load())
}

// errCut marks an end that the applications did not cause, and that hides nothing.
var errCut = errors.New("the connection was cut")

// play is the client if side is 0, and the server if it is 1. It closes conn.
func (f *flow) play(conn socket, side int) error {
	defer conn.Close()
	out, in := &f.legs[side], &f.legs[1-side]
	var writeErr error
	var writing sync.WaitGroup
	writing.Go(func() { writeErr = f.write(conn, out) })
	readErr := f.read(conn, in)
	if readErr != nil && !errors.Is(readErr, io.EOF) {
		_ = conn.SetWriteDeadline(time.Now())
	}
	writing.Wait()

	// A socket reports its reset once, to whichever call comes first.
	wasReset := errors.Is(readErr, syscall.ECONNRESET) || errors.Is(writeErr, syscall.ECONNRESET)
	whole := errors.Is(readErr, io.EOF) && in.ended.Load() && in.received.Load() == in.sent.Load()
	switch {
	case errors.As(readErr, new(wrongBytesError)):
		return readErr
	case out.resets && errors.Is(readErr, net.ErrClosed):
		return writeErr
	case whole && writeErr == nil:
		return nil
	case !whole && !wasReset && f.network == "tcp":
		return fmt.Errorf("a stream that is not whole ended with %w, and no reset", readErr)
	case in.resets && in.ended.Load():
		return nil
	}
	return errors.Join(errCut, readErr, writeErr)
}

func (f *flow) write(conn socket, l *leg) error {
	random := rand.New(rand.NewPCG(f.id, uint64(l.origin)))
	send := func(sizeBytes int) error {
		n, err := conn.Write(patternAt(l.origin+l.sent.Load(), sizeBytes))
		l.sent.Add(int64(n))
		return err
	}
	anySize := func() int { return 1 + random.IntN(maxWriteBytes>>random.IntN(12)) }
	err := send(anySize())
	for err == nil && l.manner != once && !isClosed(f.over) {
		switch l.manner {
		case blocked:
			_ = conn.SetWriteDeadline(time.Now().Add(10 * f.pace))
			if err = send(maxWriteBytes); errors.Is(err, os.ErrDeadlineExceeded) {
				err = nil
			}
		case idle:
			<-f.over
			err = send(anySize())
		default:
			time.Sleep(time.Duration(random.Int64N(int64(2 * f.pace))))
			err = send(anySize())
		}
	}
	if err != nil {
		return err
	}
	if !l.resets {
		l.ended.Store(true)
		return conn.CloseWrite()
	}
	l.sent.Add(1) // so that no reader finds the stream whole
	l.ended.Store(true)
	return reset(conn)
}

// reset can only close a Unix socket.
func reset(conn socket) error {
	if tcp, ok := conn.(*net.TCPConn); ok {
		return errors.Join(tcp.SetLinger(0), tcp.Close())
	}
	return conn.Close()
}

type wrongBytesError struct {
	offset int64
	count  int
}

func (e wrongBytesError) Error() string {
	return fmt.Sprintf("the %d bytes at offset %d are not those that were sent", e.count, e.offset)
}

// read returns what ended the stream.
func (f *flow) read(conn socket, l *leg) error {
	if l.manner == blocked {
		<-f.over
	}
	buffer := make([]byte, 32<<10)
	for {
		n, err := conn.Read(buffer)
		if offset := l.received.Load(); !bytes.Equal(buffer[:n], patternAt(l.origin+offset, n)) {
			return wrongBytesError{offset, n}
		}
		l.received.Add(int64(n))
		if err != nil {
			return err
		}
	}
}

func isClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

func isReset(err error) bool {
	return errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}
