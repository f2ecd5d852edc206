package table

import "time"

const (
	// The pause before a message that got no answer is sent again doubles between these.
	minRetryPause = 100 * time.Millisecond
	maxRetryPause = 2 * time.Second
	// packetTries is how many packets go unanswered before streams are used.
	packetTries = 3
	// The pause after a stream that got no answer doubles between these. Packets go on meanwhile.
	minStreamPause = time.Second
	maxStreamPause = 32 * time.Second
	// maxRepeats bounds the members to which a repeat by stream has gone within
	// repeatTime, and had no answer. A starved host answers nothing in time, and a stream
	// costs both ends far more than a packet.
	maxRepeats = 2
	repeatTime = 4 * time.Second
)

// dialogue is the state of the direct messages between this boot and one other.
// It falls silent once each has the other's latest page and knows it.
type dialogue struct {
	// heard says that the other has spoken since it was last found alive. Its last
	// message confirmed a version of this boot's page. latest is its own highest.
	heard             bool
	confirmed, latest uint64
	// owed says that it waits for an answer, and owedStream that it wants a stream.
	owed, owedStream bool
	// tries counts the messages that have asked in vain. The next may go at nextAt.
	tries  int
	nextAt time.Duration
	streaming
}

// streaming is the streams that have gone to a boot since the last progress.
type streaming struct {
	// streams counts them. The next may go at streamAt.
	streams  int
	streamAt time.Duration
	// repeatUntil is when the last stops counting toward maxRepeats.
	repeatUntil time.Duration
	// putOff says that one is due, and waits for room.
	putOff bool
}

// hear takes a direct message, which has brought a newer page if news is set. A late
// one may lower confirmed, which costs a repeat.
func (d *dialogue) hear(m *Message, news bool) {
	// Only progress ends the pause, so two boots cannot keep each other busy.
	if news || !d.heard || m.Holds > d.confirmed {
		d.tries, d.nextAt, d.streaming = 0, 0, streaming{}
	}
	d.heard, d.confirmed, d.latest = true, m.Holds, max(d.latest, m.Version)
	d.owed, d.owedStream = d.owed || m.Ask, d.owedStream || m.Ask && m.Stream
}

// upToDate reports whether the node's latest page is known to be here.
func (n *node) upToDate() bool { return n.heard && n.page != nil && n.holds() >= n.latest }

// unsettled reports whether either boot may lack the other's latest page.
func (n *node) unsettled(version uint64) bool {
	return !n.Down && n.Support == Supported && (!n.upToDate() || n.confirmed < version)
}

// speak returns the message that is due to the node, if any. Changes that are made
// while one waits for its answer go together in the next. room is how many more
// repeats may go by stream.
func (n *node) speak(now time.Duration, self *own, room *int) (m Message, due bool) {
	page := self.page
	unsettled := n.unsettled(page.Version)
	if !unsettled {
		n.tries, n.nextAt, n.streaming = 0, 0, streaming{}
	}
	if n.putOff && *room > 0 {
		n.nextAt = now
	}
	if !n.owed && (!unsettled || now < n.nextAt) {
		return m, false
	}
	m = Message{Node: page.Node, From: page.Boot, To: n.Boot, Version: page.Version, Holds: n.holds(), Stream: n.owedStream}
	if n.heard && n.confirmed < page.Version {
		m.Updates = []Update{self.since(n.confirmed)}
	}
	if m.Ask = unsettled && now >= n.nextAt; m.Ask {
		m.Stream = m.Stream || n.tries >= packetTries
		n.nextAt = now + min(minRetryPause<<min(n.tries, 8), maxRetryPause)
		n.tries++
	}
	if !n.owedStream && m.Packet() == nil && !n.mayStream(now, m.Stream, room) {
		if m.Stream = false; m.Packet() == nil {
			m.Updates = nil
		}
	}
	n.owed, n.owedStream = false, false
	return m, true
}

// mayStream reports whether a stream may go now, and counts it if so. The first that
// a message needs for its length always may; one in place of packets is a repeat.
func (s *streaming) mayStream(now time.Duration, inPlaceOfPackets bool, room *int) bool {
	if s.putOff = false; now < s.streamAt {
		return false
	}
	if inPlaceOfPackets || s.streams > 0 {
		if s.putOff = *room <= 0; s.putOff {
			return false
		}
		*room--
		s.repeatUntil = now + repeatTime
	}
	s.streamAt = max(now+min(minStreamPause<<min(s.streams, 8), maxStreamPause), s.repeatUntil)
	s.streams++
	return true
}
