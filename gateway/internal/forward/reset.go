package forward

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/gateway/internal/journal"
	"github.com/seamgate/seamgate/internal/channel"
)

// A reset comes behind the bytes that were sent before it, such as the error with
// which a server turns a request down. So a socket that has failed is still read to
// its end, and the channel is aborted once the far end has acknowledged all of that.
// There, the bytes are written and acknowledged before the socket is reset in turn.

// resetPatience is how long a TCP reset waits behind bytes that nobody takes. A direct
// connection would have dropped those at once.
const resetPatience = 3 * time.Second

// patience is longer for a Unix socket, where a close never drops what was written.
func (s *socket) patience() time.Duration {
	if s.route.network == Unix {
		return s.forwarder.cfg.ResumeWindow
	}
	return resetPatience
}

// noteError takes the news that the socket has an error. That is left for read, since
// it does not count if the stream had ended first.
func (s *socket) noteError() {
	s.readerGone = true
	if s.state == carrying && s.readEnded && s.conn.Delivered() && !s.probing {
		s.fail(cmp.Or(pendingError(s.fd), errConnectionLost))
	}
}

// tookError takes the error that a call has reported. EPIPE says that the
// application's stream is whole, or may yet be.
func (s *socket) tookError(err error) {
	if s.readerGone = true; !errors.Is(err, unix.EPIPE) {
		s.failure = err
		s.entry.SetFate(journal.Failed)
	}
}

var errConnectionLost = errors.New("connection lost")

// fail closes a socket that has nothing more to read, and has the far one reset.
func (s *socket) fail(cause error) {
	s.closeSocket()
	s.state, s.failure = socketLost, cause
	s.conn.Hurry()
	s.conn.Recheck()
}

// abortIfDelivered is for a socket that is lost.
func (s *socket) abortIfDelivered() {
	if s.conn.Delivered() {
		s.abort(s.failureText())
	}
}

func (s *socket) failureText() string {
	return fmt.Sprintf("the socket on node %s failed: %v", s.forwarder.cfg.Node, cmp.Or(s.failure, errConnectionLost))
}

// abort resets the socket, and the far one.
func (s *socket) abort(text string) {
	s.closeSocket()
	if s.conn.Opener() && s.conn.Phase() == channel.Resuming {
		// Only this end can make a path. If it left now, the far socket would stay
		// open for the whole resume window.
		s.state = socketLost
		return
	}
	s.conn.End(channel.Aborted, text)
	s.release()
}

// watchStalled is called at each tick. It gives up the last bytes of a failed socket
// if the far application does not read them. A stream that is whole is given up only
// if that application writes instead, and so would never learn that nobody listens.
func (s *socket) watchStalled(now time.Duration) {
	switch failed := s.state == socketLost || s.state == carrying && s.readerGone; {
	case !failed || !s.conn.Stalled():
	case s.stalledAt == 0:
		s.stalledAt = now
	case now-s.stalledAt >= s.patience():
		if s.state == carrying && s.failure == nil {
			if err := s.entry.Check(func() error { return pendingError(s.fd) }); err != nil {
				s.tookError(err)
			}
		}
		if s.state == socketLost || s.failure != nil || s.dropped {
			s.abort(s.failureText())
		}
	}
}

// extendIfMoving gives a finishing socket more time whenever its application has taken bytes.
func (s *socket) extendIfMoving() {
	if left := s.conn.UnreadBytes() + queuedBytes(s.fd, unix.SIOCOUTQ); left != s.leftBytes || s.deadline == 0 {
		s.leftBytes, s.deadline = left, s.forwarder.endpoint.Now()+s.patience()
	}
}
