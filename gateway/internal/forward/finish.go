package forward

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/internal/channel"
)

// fail ends a connection whose socket has failed, which resets the far one.
func (s *socket) fail(cause error) {
	s.sendLastInput()
	s.abort(fmt.Sprintf("the socket on node %s failed: %v", s.forwarder.cfg.Node, cause))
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

// sendLastInput sends on what the application wrote before it failed, such as the
// error with which a server turns a request down. The end of the stream is not
// passed on: once its error has been collected, a reset socket reads as ended.
func (s *socket) sendLastInput() {
	scratch := s.forwarder.scratch
	if room := s.conn.Room(); room > 0 && s.fd != noFD {
		if n, _ := unix.Read(s.fd, scratch[:min(room, len(scratch))]); n > 0 {
			s.route.counts.SentBytes += uint64(n)
			s.conn.Write(nil, scratch[:n])
		}
	}
}

// ended deals with the end of the channel.
func (s *socket) ended() {
	ending := s.conn.Ending()
	orderly := ending.Code == channel.Finished || ending.Code == channel.Closed
	// A stream that has arrived whole is not taken from a slow reader because its sender has gone.
	if s.state == carrying && (orderly || ending.Gone) && s.conn.ReadClosed() {
		s.state, s.paused = finishing, false
		s.finish()
		return
	}
	if s.state == carrying {
		s.write()
	}
	if !orderly && ending.Code != channel.Aborted {
		s.forwarder.report(s.route, errors.New(ending.Text))
	}
	s.release()
}

// finish closes the socket once that cannot lose the last bytes. A close is
// a reset if the application has sent more than was read, or does so later. So
// its stream must have ended, or it must have acknowledged everything.
func (s *socket) finish() {
	f := s.forwarder
	delete(f.polled, s)
	s.write()
	switch {
	case s.writeErr != nil, s.deadline != 0 && f.endpoint.Now() >= s.deadline:
		s.release()
	case s.writeEnded && (s.readEnded || s.flushed()):
		disableReset(s.fd)
		s.release()
	default:
		if s.writeEnded || s.deadline != 0 {
			s.retryLater()
		}
		s.watch()
	}
}

func (s *socket) flushed() bool {
	if s.route.network == Unix {
		return true // what was written is in the reader's queue already
	}
	unacknowledged, err := unix.IoctlGetInt(s.fd, unix.SIOCOUTQ)
	return err != nil || unacknowledged == 0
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
		s.writeErr = err
	}
}

// closeSocket resets a TCP socket, unless disableReset came first.
func (s *socket) closeSocket() {
	s.cancelAttempt()
	delete(s.forwarder.polled, s)
	if s.fd != noFD {
		s.forwarder.poller.discard(s.fd)
		s.fd = noFD
	}
}

// release frees a connection whose channel has ended.
func (s *socket) release() {
	s.closeSocket()
	s.state = released
	s.conn.Release()
	s.forwarder.sockets.Remove(s)
	s.route.counts.Open--
	s.forwarder.forgetIfIdle(s.route)
}
