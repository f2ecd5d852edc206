package channel

import (
	"fmt"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/buffer"
)

// sender is the outgoing stream. Its offsets keep the order
// acked <= next <= sent <= written, where the Fin counts as one more byte.
type sender struct {
	kept    buffer.Queue // the bytes from acked on, behind the retained ones
	acked   uint64
	next    uint64 // the first that the present path has not carried
	sent    uint64 // the first that no path has carried
	written uint64
	fin     bool
	limit   uint64 // the far endpoint has room up to here

	// retainedBytes are acknowledged, and kept because the owner may need them back.
	retainedBytes int
	retaining     bool

	// flight bounds what is sent and not acknowledged. It changes at most once
	// in a round, which is over when roundEnd is acknowledged.
	flight   reservation
	roundEnd uint64
	limited  bool // flight held the writer back in this round
	slowed   bool // flight was halved in this round
	cautious bool // flight has ever been halved, and now grows slowly

	delay delayGauge

	wanting   bool   // the writer has more than Room took
	askedAt   uint64 // next, at the last AckNow
	starvedAt uint64 // limit, at the last Starved
	urgentAt  uint64 // an offset whose acknowledgement the writer waits for
	probe     bool
}

// Room returns how many more bytes could be sent at once.
func (c *Channel) Room() int {
	s := &c.send
	if c.phase != Flowing || s.fin {
		return 0
	}
	if s.flight.sizeBytes > s.flight.heldBytes || s.flight.sizeBytes < s.leastFlightBytes() {
		// The flight is not reserved, so it is what memory allows now.
		s.flight.resize(max(s.flight.sizeBytes, s.leastFlightBytes()), s.unacknowledged())
	}
	return int(max(s.bound(), s.written) - s.written)
}

// leastFlightBytes is what only a lack of memory takes the flight below.
func (s *sender) leastFlightBytes() int {
	if s.cautious {
		return minFlightBytes
	}
	return initialBytes
}

// account brings the charge up to date.
func (s *sender) account() { s.flight.hold(s.unacknowledged()) }

func (s *sender) bound() uint64 { return min(s.limit, s.acked+uint64(s.flight.sizeBytes)) }

// Write appends head and body to the stream. What exceeds Room waits here,
// even beyond the quota's limit, so the writer must keep that part small.
func (c *Channel) Write(head, body []byte) {
	if s := &c.send; c.phase != Ended && !s.fin {
		s.kept.Append(head, body)
		s.written += uint64(len(head) + len(body))
		s.wanting = false
		s.account()
	}
}

// Lend is Write with no copy of body, which must stay as it is until
// Acknowledged says so, Repay is called or the channel ends.
func (c *Channel) Lend(head, body []byte) {
	c.Write(head, nil)
	if s := &c.send; c.phase != Ended && !s.fin {
		s.kept.Borrow(body)
		s.written += uint64(len(body))
		s.account()
	}
}

// Repay ends every loan, by copying what is still needed.
func (c *Channel) Repay() { c.send.kept.Own() }

// Acknowledged reports whether the far endpoint has the stream up to offset.
func (c *Channel) Acknowledged(offset uint64) bool { return c.send.acked >= offset }

// Want says that the writer has more than Room takes. That makes windows grow,
// and has the far endpoint probed. The next Write takes it back.
func (c *Channel) Want() { c.send.wanting = true }

// CloseWrite ends the outgoing stream.
func (c *Channel) CloseWrite() {
	if s := &c.send; c.phase != Ended && !s.fin {
		s.fin, s.wanting = true, false
		s.written++
	}
}

// WriteClosed reports whether CloseWrite has been called.
func (c *Channel) WriteClosed() bool { return c.send.fin }

// WrittenBytes returns the offset of the next byte to be written.
func (c *Channel) WrittenBytes() uint64 { return c.send.written }

// KeptBytes returns how much waits to be acknowledged.
func (c *Channel) KeptBytes() int { return c.send.unacknowledged() }

func (s *sender) unacknowledged() int { return s.kept.Len() - s.retainedBytes }

// Delivered reports whether the far endpoint has all that was written.
func (c *Channel) Delivered() bool { return c.send.acked == c.send.written }

// Stalled reports whether bytes wait because the far endpoint's reader takes none.
func (c *Channel) Stalled() bool {
	s := &c.send
	return c.phase == Flowing && s.acked >= s.limit && (s.wanting || s.acked < s.written)
}

// Hurry asks for all that is written so far to be acknowledged without delay.
func (c *Channel) Hurry() { c.send.urgentAt = c.send.written }

// Transmit sends whatever is due: data, acknowledgements, a wider window, and
// the acceptor's End. Call it after any other method that changes state.
func (c *Channel) Transmit() {
	if c.phase != Flowing {
		return
	}
	s := &c.send
	for {
		offset := s.next
		payload, flags := s.take()
		if len(payload) == 0 && flags == 0 && !c.recv.due() {
			break
		}
		c.scratch = compat.Frame{Kind: compat.Data, Flags: flags, Offset: offset, Payload: payload}
		c.scratch.Ack, c.scratch.Limit = c.recv.advertise()
		c.out.Send(&c.scratch)
	}
	// The opener stays until it hears this, because only it can make a path to
	// repeat a last acknowledgement that was lost.
	if !c.opener && c.complete() {
		c.End(Finished, "")
	}
}

// take returns the next frame's worth of the stream, and counts it as sent.
func (s *sender) take() (payload []byte, flags compat.Flags) {
	bound := s.bound()
	if s.next < bound {
		payload = s.kept.Peek(s.retainedBytes + int(s.next-s.acked))
		payload = payload[:min(uint64(len(payload)), bound-s.next)]
		s.next += uint64(len(payload))
	}
	if s.fin && s.next+1 == s.written {
		flags |= compat.Fin | compat.AckNow
		s.next++
	}
	s.sent = max(s.sent, s.next)

	if s.next >= bound && (s.wanting || s.next < s.written) {
		if bound < s.limit {
			s.limited = true
		} else if s.starvedAt != s.limit {
			s.starvedAt = s.limit
			flags |= compat.Starved
		}
	}
	if s.probe || s.askedAt < s.urgentAt && s.urgentAt <= s.next || s.next-max(s.askedAt, s.acked) >= uint64(s.flight.sizeBytes/4) {
		flags |= compat.AckNow
	}
	if flags&compat.AckNow != 0 {
		s.askedAt, s.probe = s.next, false
		if len(payload) > 0 {
			s.delay.start(s.next)
		}
	}
	return payload, flags
}

func (s *sender) acknowledge(ack, limit uint64) error {
	if ack < s.acked || ack > s.sent {
		return fmt.Errorf("the far endpoint acknowledged offset %d, outside %d to %d", ack, s.acked, s.sent)
	}
	s.limit = limit
	if ack == s.acked {
		return nil
	}
	if n := min(int(ack-s.acked), s.unacknowledged()); s.retaining {
		s.retainedBytes += n
	} else {
		s.kept.Drop(n)
	}
	s.acked, s.next = ack, max(s.next, ack)
	s.delay.stop(ack)
	if ack >= s.roundEnd {
		s.endRound()
	} else {
		s.account()
	}
	return nil
}

func (s *sender) endRound() {
	size := s.flight.sizeBytes
	if s.limited && !s.slowed {
		grown := 2 * size
		if s.cautious {
			grown = size + max(size/8, minFlightBytes)
		}
		size, s.flight.busy = s.delay.next(size, grown), true
	}
	s.flight.resize(size, s.unacknowledged())
	s.roundEnd, s.limited, s.slowed = s.next, false, false
}

// restart goes back to what the far endpoint has, for a new path. Its limit
// may be lower than on the last one.
func (s *sender) restart(ack, limit uint64) error {
	if err := s.acknowledge(ack, limit); err != nil {
		return err
	}
	s.next, s.askedAt, s.starvedAt = ack, ack, 0
	s.delay.reset()
	return nil
}

func (s *sender) slow() {
	if !s.slowed {
		s.halve()
	}
}

func (s *sender) halve() {
	s.flight.resize(max(s.flight.sizeBytes/2, minFlightBytes), s.unacknowledged())
	s.roundEnd, s.slowed, s.cautious = s.next, true, true
}
