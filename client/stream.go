package client

import (
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/record"
)

// writeStepBytes bounds what one Write copies before others may have the lock.
const writeStepBytes = 128 << 10

const closedText = "the far end has closed the stream"

// stream is a channel as a net.Conn.
type stream struct {
	endpoint         *endpoint.Endpoint
	listener         *listener // nil if dialled
	local, remote    Addr
	reading, writing direction

	// The endpoint's lock guards the rest.
	conn      *endpoint.Conn
	successor *record.Successor // nil unless dialled
	closed    bool
	counted   bool // in its service's openStreams
	unwanted  bool // bytes have arrived since Close
	// deliveredAt is when a closed stream had been delivered in full, or zero.
	deliveredAt time.Duration
}

// direction is the reading or the writing of a stream.
type direction struct {
	turn     sync.Mutex // so that at most one goroutine waits on changed
	changed  signal
	deadline time.Time // under the endpoint's lock
}

func newStream(e *endpoint.Endpoint) *stream {
	return &stream{endpoint: e, reading: direction{changed: newSignal()}, writing: direction{changed: newSignal()}}
}

// Take implements endpoint.Owner.
func (s *stream) Take(p []byte) int {
	if !s.closed {
		return 0
	}
	s.unwanted = true
	return len(p)
}

// Note implements endpoint.Owner.
func (*stream) Note([]byte) {}

// Tick implements endpoint.Owner. Silence on an open stream is no fault. A closed
// one gives the far end a resume window to close too. That end then has every
// byte, and can go on reading them without the channel.
func (s *stream) Tick(now time.Duration) bool {
	switch conn := s.conn; {
	// Another channel may have heard of a successor since the dial began.
	case s.successor != nil && conn.Phase() == channel.Connecting:
		conn.Persist(s.successor.Until())
	case !s.closed || !conn.Delivered():
	case s.deliveredAt == 0:
		s.deliveredAt = now
	// With no path the far end would not hear why, and would take it for a loss.
	case now-s.deliveredAt >= conn.Terms().ResumeWindow && conn.Phase() == channel.Flowing:
		conn.End(channel.Closed, closedText)
	}
	return false
}

// Idle implements endpoint.Idler.
func (s *stream) Idle() bool { return !s.closed }

// Changed implements endpoint.Owner.
func (s *stream) Changed() {
	conn, ended := s.conn, s.conn.Phase() == channel.Ended
	switch {
	case s.closed && ended:
		conn.Release()
	case s.unwanted && conn.Delivered():
		conn.End(channel.Closed, closedText)
	}
	if ended {
		s.uncount()
	}
	if ended || conn.UnreadBytes() > 0 || conn.ReadClosed() {
		s.reading.changed.raise()
	}
	s.writing.changed.raise()
}

func (s *stream) Read(p []byte) (int, error) {
	s.reading.turn.Lock()
	defer s.reading.turn.Unlock()
	s.endpoint.Lock()
	defer s.endpoint.Unlock()
	for {
		if err := s.usable(&s.reading); err != nil {
			return 0, s.opError("read", err)
		}
		n := 0
		for n < len(p) && n < s.conn.UnreadBytes() {
			n += copy(p[n:], s.conn.Unread(n))
		}
		switch {
		case n > 0 || len(p) == 0:
			s.conn.Consume(n)
			return n, nil
		case s.conn.ReadClosed():
			return 0, io.EOF
		case s.conn.Phase() == channel.Ended:
			return 0, s.opError("read", s.loss())
		}
		s.wait(&s.reading)
	}
}

func (s *stream) Write(p []byte) (int, error) {
	s.writing.turn.Lock()
	defer s.writing.turn.Unlock()
	s.endpoint.Lock()
	defer s.endpoint.Unlock()
	for written := 0; ; {
		err := s.usable(&s.writing)
		if err == nil && s.conn.WriteClosed() {
			err = syscall.EPIPE
		} else if err == nil && s.conn.Phase() == channel.Ended {
			err = s.loss()
		}
		if err != nil {
			return written, s.opError("write", err)
		}
		n := min(len(p)-written, s.conn.Room(), writeStepBytes)
		s.conn.Write(nil, p[written:written+n])
		if written += n; written == len(p) {
			return written, nil
		}
		if s.conn.Room() == 0 {
			s.conn.Want()
		} else {
			s.writing.changed.raise()
		}
		s.wait(&s.writing)
	}
}

func (s *stream) usable(d *direction) error {
	switch {
	case s.closed:
		return net.ErrClosed
	case !d.deadline.IsZero() && time.Until(d.deadline) <= 0:
		return os.ErrDeadlineExceeded
	}
	return nil
}

// wait releases the endpoint's lock until something has changed.
func (s *stream) wait(d *direction) {
	deadline := d.deadline
	s.endpoint.Unlock()
	defer s.endpoint.Lock()
	if deadline.IsZero() {
		<-d.changed
		return
	}
	timer := time.NewTimer(time.Until(deadline))
	defer timer.Stop()
	select {
	case <-d.changed:
	case <-timer.C:
	}
}

func (s *stream) loss() error {
	return fmt.Errorf("%w: %w: %s", ErrOutcomeUnknown, syscall.ECONNRESET, s.conn.Ending().Text)
}

func (s *stream) opError(op string, err error) error {
	return &net.OpError{Op: op, Net: network, Source: s.local, Addr: s.remote, Err: err}
}

// control runs change under the lock unless the stream is closed, and has a
// waiting Read or Write look again.
func (s *stream) control(op string, change func()) error {
	s.endpoint.Lock()
	defer s.endpoint.Unlock()
	if s.closed {
		return s.opError(op, net.ErrClosed)
	}
	change()
	s.reading.changed.raise()
	s.writing.changed.raise()
	return nil
}

// CloseWrite ends the outgoing stream; the far end reads io.EOF after it.
func (s *stream) CloseWrite() error { return s.control("close", s.conn.CloseWrite) }

// Close returns at once. What was written is still delivered, and the far end
// is reset if it goes on writing, or writes more than a resume window later.
func (s *stream) Close() error { return s.control("close", s.shut) }

func (s *stream) shut() {
	s.closed = true
	s.uncount()
	s.conn.CloseWrite()
	if s.conn.Phase() == channel.Ended {
		s.conn.Release()
	} else {
		s.conn.Consume(s.conn.UnreadBytes())
	}
}

func (s *stream) LocalAddr() net.Addr  { return s.local }
func (s *stream) RemoteAddr() net.Addr { return s.remote }

func (s *stream) SetDeadline(t time.Time) error {
	return s.control("set", func() { s.reading.deadline, s.writing.deadline = t, t })
}

func (s *stream) SetReadDeadline(t time.Time) error {
	return s.control("set", func() { s.reading.deadline = t })
}

func (s *stream) SetWriteDeadline(t time.Time) error {
	return s.control("set", func() { s.writing.deadline = t })
}
