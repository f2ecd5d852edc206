package forward

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/internal/channel"
)

// ended deals with the end of the channel. What has arrived is still passed on.
func (s *socket) ended() {
	s.note()
	ending, clean := s.conn.Ending(), s.endedCleanly()
	if !clean && !orderly(ending) && ending.Code != channel.Aborted {
		s.forwarder.report(s.route, errors.New(ending.Text))
	}
	if s.state != carrying {
		s.release()
		return
	}
	s.state, s.paused, s.aborted = finishing, false, !clean
	s.finish()
}

func orderly(ending channel.Ending) bool {
	return ending.Code == channel.Finished || ending.Code == channel.Closed
}

// endedCleanly does not let a stream that has arrived whole be spoilt because its sender has gone.
func (s *socket) endedCleanly() bool {
	ending := s.conn.Ending()
	return (orderly(ending) || ending.Gone) && s.conn.ReadClosed()
}

// finish closes the socket once that cannot lose the last bytes. A close is a reset
// if the channel was aborted, or the application has sent more than was read, or does
// so later. Unless all that is ruled out, it must have acknowledged everything.
func (s *socket) finish() {
	f := s.forwarder
	delete(f.polled, s)
	s.write()
	written := s.writeEnded
	if !s.conn.ReadClosed() {
		written = s.conn.UnreadBytes() == 0
		s.extendIfMoving()
	}
	switch {
	case s.readerGone, s.deadline != 0 && f.endpoint.Now() >= s.deadline:
		s.release()
	case written && (s.readEnded && !s.aborted || s.flushed()):
		if !s.aborted {
			s.preventReset()
		}
		s.release()
	default:
		if written || s.deadline != 0 {
			s.retryLater()
		}
		s.watch()
	}
}

// preventReset makes the close a clean one. That of a Unix socket is a reset if it has input unread.
func (s *socket) preventReset() {
	if s.closesCleanly = true; s.route.network == TCP {
		disableReset(s.fd)
	} else if !s.readEnded && unix.Shutdown(s.fd, unix.SHUT_RD) == nil {
		for n := 1; n > 0; {
			n, _ = unix.Read(s.fd, s.forwarder.scratch)
		}
	}
}

func (s *socket) flushed() bool {
	// What was written to a Unix socket is in the reader's queue already.
	return s.route.network == Unix || queuedBytes(s.fd, unix.SIOCOUTQ) == 0
}

// discardInput drops what the application writes after the far endpoint has
// closed. From then on it has the resume window to read the bytes that remain.
func (s *socket) discardInput() {
	f := s.forwarder
	n, err := unix.Read(s.fd, f.scratch)
	switch {
	case n > 0:
		f.batchBytes += n
		if s.deadline == 0 {
			s.deadline = f.endpoint.Now() + f.cfg.ResumeWindow
		}
	case err == nil:
		s.readEnded = true
	case !wouldBlock(err):
		s.readerGone = true
	}
}

// closeSocket resets a TCP socket, unless disableReset came first.
func (s *socket) closeSocket() {
	s.cancelAttempt()
	delete(s.forwarder.polled, s)
	if s.fd == noFD {
		return
	}
	s.endCopies()
	if f := s.forwarder; s.lent {
		f.poller.remove(s.fd)
		f.unclosed = append(f.unclosed, s.fd)
	} else {
		f.poller.discard(s.fd)
	}
	s.fd = noFD
}

// release frees a connection whose channel has ended.
func (s *socket) release() {
	s.closeSocket()
	s.note()
	s.state = released
	s.conn.Release()
	s.entry.Free()
	s.forwarder.sockets.Remove(s)
	s.forwarder.countDescriptors()
	s.route.counts.Open--
	s.forwarder.forgetIfIdle(s.route)
}
