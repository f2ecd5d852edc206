package tcp

import (
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	lingerLimit = 2 * time.Second
	// maxLingering bounds the descriptors that closed links hold. Beyond it a
	// socket is closed at once.
	maxLingering = 64
	discardBytes = 64 << 10
	maxDiscards  = 256
)

var (
	lingering atomic.Int32
	// discarded only gives a length: with MSG_TRUNC the kernel copies nothing.
	discarded [discardBytes]byte
)

// closeGently closes the socket once the peer has acknowledged all output.
// The kernel answers input to a closed socket with a reset, and then throws
// away whatever it had yet to send.
func (s *socket) closeGently() {
	if s.settled() {
		s.closeInBackground()
		return
	}
	_ = s.conn.CloseWrite()
	if lingering.Add(1) > maxLingering {
		lingering.Add(-1)
		s.closeInBackground()
		return
	}
	s.linger(time.Millisecond, time.Now().Add(lingerLimit))
}

// closeInBackground spares the caller, who may hold locks, the wait in net.Conn's
// Close for every goroutine that is using the descriptor.
func (s *socket) closeInBackground() {
	s.closing.Go(func() { _ = s.conn.Close() })
}

func (s *socket) linger(pause time.Duration, deadline time.Time) {
	time.AfterFunc(min(pause, time.Until(deadline)), func() {
		if s.settled() || !time.Now().Before(deadline) {
			s.stopLingering()
			return
		}
		s.linger(2*pause, deadline)
	})
}

func (s *socket) stopLingering() {
	_ = s.conn.Close()
	lingering.Add(-1)
}

// settled discards input, and reports whether waiting can save no more output.
func (s *socket) settled() bool {
	settled := true
	_ = s.raw.Control(func(fd uintptr) {
		for range maxDiscards {
			n, _, err := unix.Recvfrom(int(fd), discarded[:], unix.MSG_TRUNC|unix.MSG_DONTWAIT)
			if errors.Is(err, unix.EAGAIN) {
				break
			}
			if n <= 0 {
				return
			}
		}
		unacknowledgedBytes, err := unix.IoctlGetInt(int(fd), unix.SIOCOUTQ)
		settled = err != nil || unacknowledgedBytes == 0
	})
	return settled
}
