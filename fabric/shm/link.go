package shm

import (
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/fabric"
)

type link struct {
	info    fabric.Info
	segment []byte
	// control is the socket of the set-up. It rings for room, and its close
	// ends the link. dataBell rings for messages.
	control, dataBell *bell

	cause   atomic.Pointer[error]
	closed  atomic.Bool
	ended   chan struct{}
	room    chan struct{}
	watcher sync.WaitGroup

	_   [lineBytes]byte
	out writer
	// fullAt is one more than the head at which Reserve last found no room.
	fullAt   atomic.Uint64
	roomSpin spinner

	_        [lineBytes]byte
	in       reader
	dataSpin spinner
	sleeper  sleeper
}

// newLink takes over the segment and both bells, and sends in that direction.
func newLink(segment []byte, direction, maxMessageBytes int, control, dataBell *bell) *link {
	l := &link{
		info: fabric.Info{
			Transport:       fabric.Shm,
			Remote:          describePeer(control.raw),
			MaxMessageBytes: maxMessageBytes,
			Receives:        receives,
		},
		segment:  segment,
		control:  control,
		dataBell: dataBell,
		ended:    make(chan struct{}),
		room:     make(chan struct{}, 1),
		out:      writer{ring: ringOf(segment, direction)},
		in:       reader{ring: ringOf(segment, 1-direction), maxMessageBytes: uint32(maxMessageBytes)},
	}
	l.sleeper.step = l.sleepStep
	l.watcher.Go(l.watch)
	return l
}

func (l *link) Info() fabric.Info { return l.info }

func (l *link) Reserve(sizeBytes int) []byte {
	if sizeBytes < 0 || sizeBytes > l.info.MaxMessageBytes {
		panic("shm: reservation outside 0 to MaxMessageBytes")
	}
	if l.hasEnded() {
		return nil
	}
	buf, err := l.out.reserve(sizeBytes)
	if err != nil {
		l.end(err)
	} else if buf == nil {
		l.fullAt.Store(l.out.released + 1)
	}
	return buf
}

func (l *link) Commit(sizeBytes int) {
	if sizeBytes > 0 {
		l.out.commit(sizeBytes)
	}
}

func (l *link) Flush() bool {
	if l.hasEnded() {
		return false
	}
	if l.out.publish() {
		l.dataBell.ring()
	}
	return true
}

func (l *link) Recv(batch [][]byte) (int, error) {
	for {
		// The order matters: what the peer flushed before it left is in the
		// ring by the time that its leaving is known.
		cause := l.err()
		if l.closed.Load() {
			return 0, l.err()
		}
		n, err := l.in.take(batch)
		if err != nil {
			l.end(err)
			l.closed.Store(true)
		}
		switch {
		case n > 0 || len(batch) == 0:
			raceAcquire()
			return n, nil
		case cause != nil:
			l.closed.Store(true)
		case err == nil:
			l.awaitData()
		}
	}
}

// Ready implements fabric.Poller.
func (l *link) Ready() bool { return l.in.ready() || l.hasEnded() }

func (l *link) Release() {
	if l.in.release() {
		l.control.ring()
	}
}

func (l *link) hasEnded() bool { return l.cause.Load() != nil }

// err returns why the link ended, or nil.
func (l *link) err() error {
	if cause := l.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

// end records the first cause, and makes the watcher finish the link. It may
// be called from inside a socket's callback, where a close would deadlock.
func (l *link) end(cause error) {
	wrapped := fmt.Errorf("shm link with %s: %w", l.info.Remote, cause)
	if l.cause.CompareAndSwap(nil, &wrapped) {
		close(l.ended)
		l.control.shutDown()
	}
}

func (l *link) Close() error {
	l.end(net.ErrClosed)
	l.closed.Store(true)
	return nil
}

func (l *link) Free() {
	_ = l.Close()
	l.watcher.Wait()
	if l.segment != nil {
		_ = unix.Munmap(l.segment)
		l.segment = nil
	}
}
