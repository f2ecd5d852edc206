package channel

import (
	"errors"
	"time"

	"github.com/seamgate/seamgate/internal/buffer"
)

// State is all that another process needs to go on with one end of a channel.
// It has no path: the channel resumes as after any other break.
type State struct {
	Terms             Terms
	Opener, Confirmed bool
	// Ended channels matter only for their Unread.
	Ended bool
	// Quiet is how much of the resume window is spent.
	Quiet time.Duration

	// Kept is the outgoing stream from Acked on. Paths have carried it up to
	// Sent. Both offsets count the Fin as a byte; WrittenBytes does not.
	Kept                      []byte
	Acked, Sent, WrittenBytes uint64
	WriteClosed               bool
	FlightBytes               uint64

	// Unread is the incoming stream up to ReceivedBytes.
	Unread        []byte
	ReceivedBytes uint64
	ReadClosed    bool
	WindowBytes   uint64
}

// Snapshot returns a copy of the channel's state.
func (c *Channel) Snapshot(now time.Duration) State {
	s := State{
		Terms: c.terms, Opener: c.opener, Confirmed: c.confirmed, Ended: c.phase == Ended,
		Kept: flatten(&c.send.kept), Acked: c.send.acked, Sent: c.send.sent,
		WrittenBytes: c.send.written, WriteClosed: c.send.fin, FlightBytes: uint64(c.send.flight.sizeBytes),
		Unread: flatten(&c.recv.unread), ReceivedBytes: c.recv.received,
		ReadClosed: c.recv.fin, WindowBytes: uint64(c.recv.window.sizeBytes),
	}
	if c.send.fin {
		s.WrittenBytes--
	}
	if c.watch.waiting && !c.watch.heard {
		s.Quiet = now - c.watch.quietSince
	}
	return s
}

func flatten(q *buffer.Queue) []byte {
	bytes := make([]byte, 0, q.Len())
	for len(bytes) < q.Len() {
		bytes = append(bytes, q.Peek(len(bytes))...)
	}
	return bytes
}

// Restore is the inverse of Snapshot. It charges quota even past its limit,
// since the bytes exist already.
func Restore(s *State, now time.Duration, quota *Quota, out Output) (*Channel, error) {
	written := s.WrittenBytes
	if s.WriteClosed {
		written++
	}
	keptBytes := s.WrittenBytes - min(s.Acked, s.WrittenBytes)
	if s.Acked > s.Sent || s.Sent > written || uint64(len(s.Unread)) > s.ReceivedBytes ||
		!s.Ended && uint64(len(s.Kept)) != keptBytes {
		return nil, errors.New("a channel's offsets do not agree with its bytes")
	}
	c := &Channel{
		terms: s.Terms, opener: s.Opener, confirmed: s.Confirmed, out: out,
		send:  sender{acked: s.Acked, next: s.Acked, sent: s.Sent, written: written, fin: s.WriteClosed},
		recv:  receiver{received: s.ReceivedBytes, limit: s.ReceivedBytes, fin: s.ReadClosed},
		watch: watch{waiting: true, quietSince: now - s.Quiet, reviewedAt: now},
	}
	c.recv.window.open(quota)
	c.send.flight.quota = quota
	c.recv.window.reviewedAt, c.send.flight.reviewedAt = c.recv.consumed(), s.Acked
	c.recv.unread.Append(nil, s.Unread)
	c.recv.window.resize(int(min(s.WindowBytes, maxWindowBytes)), len(s.Unread))
	if s.Ended {
		c.phase = Ended
		return c, nil
	}
	if c.Accepted() {
		c.phase = Resuming
	}
	c.send.kept.Append(nil, s.Kept)
	c.send.flight.open(quota)
	c.send.flight.resize(int(min(s.FlightBytes, maxWindowBytes)), len(s.Kept))
	return c, nil
}

// Mark tells whether a State is still good: it is while the channel has the same Mark.
// The sizes of windows are left out, since a channel can go on with any.
type Mark struct {
	generation                               uint64
	acked, sent, written, consumed, received uint64
	writeClosed, readClosed, confirmed       bool
	quietSince                               time.Duration
}

// Mark returns that of a channel that is Flowing, whose terms change only with its path.
func (c *Channel) Mark() (m Mark, flowing bool) {
	m = Mark{
		generation: c.terms.Generation, acked: c.send.acked, sent: c.send.sent, written: c.send.written,
		consumed: c.recv.consumed(), received: c.recv.received, writeClosed: c.send.fin, readClosed: c.recv.fin, confirmed: c.confirmed,
	}
	if c.watch.waiting && !c.watch.heard {
		m.quietSince = c.watch.quietSince
	}
	return m, c.phase == Flowing
}
