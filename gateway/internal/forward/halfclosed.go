package forward

import (
	"time"

	"github.com/seamgate/seamgate/internal/channel"
)

// An application that closes its socket looks like one that has only shut it down
// for writing, until something is written to it. If the far application neither
// writes nor closes, the channel would stay for ever. So after a while the
// forwarder finds out which it was, and ends the channel in order if it was a close.

// watchHalfClosed is called at each tick.
func (s *socket) watchHalfClosed(now time.Duration) {
	switch {
	case s.state != carrying || !s.readEnded || s.probing || s.conn.Phase() != channel.Flowing || !s.conn.Delivered():
	case s.halfClosedAt == 0:
		s.halfClosedAt = now
	case now-s.halfClosedAt >= min(s.conn.Terms().ResumeWindow, keepAliveInterval):
		s.probing = true
		if s.route.network == TCP {
			keepAlive(s.fd, s.conn.Terms().ResumeWindow)
		} else if s.hungUp {
			s.readerGone = true
			s.conn.Recheck()
		}
	}
}

// watchIdle is called at each tick. It sets the keep-alive at the first, so that a short
// connection does not pay for it, and one from another release gets it too.
func (s *socket) watchIdle() {
	if !s.keptAlive && s.state == carrying && s.route.network == TCP {
		s.keptAlive = true
		keepAlive(s.fd, keepAliveInterval)
	}
}

// Idle implements endpoint.Idler. A socket that stalls has a channel that is not idle.
func (s *socket) Idle() bool {
	return s.state == carrying && (s.keptAlive || s.route.network != TCP) && (!s.readEnded || s.probing)
}

// noteHangUp takes a Unix socket's close, or a TCP socket's reset.
func (s *socket) noteHangUp() {
	if s.hungUp = true; s.probing {
		s.readerGone = true
	}
}
