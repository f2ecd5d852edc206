package forward

import (
	"errors"
	"slices"
	"time"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/handover"
)

// maxAdvanceBytes is the most that a socket may hold to be sent in advance. One with
// more is busy, and would only have to be sent again.
const maxAdvanceBytes = 8 << 10

// mark is all that can change in the record of a quiet socket.
type mark struct {
	channel               channel.Mark
	readEnded, writeEnded bool
}

func (s *socket) mark() (m mark, quiet bool) {
	if s.state != carrying || s.failure != nil || s.deadline != 0 || s.conn.KeptBytes()+s.conn.UnreadBytes() > maxAdvanceBytes {
		return m, false
	}
	m.readEnded, m.writeEnded = s.readEnded, s.writeEnded
	m.channel, quiet = s.conn.Mark()
	return m, quiet
}

// advance is the sockets that a successor was sent before the pause, in the order of the forwarder's list.
type advance struct {
	forwarder *Forwarder
	begunAt   time.Duration
	sockets   []*socket
	marks     []mark
}

// Advance sends the state of the quiet sockets, while they go on working. It returns what
// to call in place of Snapshot, which then sends only the others, and those that have changed.
func (f *Forwarder) Advance(send func(handover.Message) error) (handover.Snapshotter, error) {
	a, err := f.sendQuiet(send)
	return a.sendRest, err
}

func (f *Forwarder) sendQuiet(send func(handover.Message) error) (*advance, error) {
	a := &advance{forwarder: f, begunAt: f.endpoint.Now()}
	f.endpoint.Lock()
	head, routes := f.snapshotRoutes()
	candidates := f.allSockets()
	f.endpoint.Unlock()
	err := send(head)
	var records []handover.Socket
	for batch := range slices.Chunk(candidates, handover.MaxDescriptors) {
		if err != nil {
			break
		}
		records = a.lend(batch, routes, records[:0])
		err = send(&handover.Sockets{Sockets: records})
		f.endLending()
	}
	if err == nil {
		err = send(new(handover.Advance))
	}
	return a, err
}

// lend appends the records of a batch's quiet sockets. None of their descriptors is
// closed until endLending, so that a number cannot come to mean another file.
func (a *advance) lend(batch []*socket, routes map[*route]int, records []handover.Socket) []handover.Socket {
	f := a.forwarder
	f.endpoint.Lock()
	defer f.endpoint.Unlock()
	for _, s := range batch {
		if m, quiet := s.mark(); quiet {
			s.advanced, s.lent, f.lent = true, true, append(f.lent, s)
			a.sockets, a.marks = append(a.sockets, s), append(a.marks, m)
			records = append(records, s.snapshot(routes[s.route]))
		}
	}
	return records
}

func (f *Forwarder) endLending() {
	f.endpoint.Lock()
	defer f.endpoint.Unlock()
	for _, s := range f.lent {
		s.lent = false
	}
	for _, fd := range f.unclosed {
		f.poller.discard(fd)
	}
	f.lent, f.unclosed = nil, nil
	f.countDescriptors()
}

// sendRest is Snapshot for the successor that has had a.
func (a *advance) sendRest(send func(handover.Message) error) (int, error) {
	f := a.forwarder
	f.endpoint.Lock()
	age := f.endpoint.Now() - a.begunAt
	var outdated []handover.Outdated
	var unchanged, rest []*socket
	for i, s := range a.sockets {
		// The successor has been counting the resume window since it got the socket.
		if m, quiet := s.mark(); quiet && m == a.marks[i] && age < s.conn.Terms().ResumeWindow/4 {
			unchanged = append(unchanged, s)
		} else {
			outdated = append(outdated, handover.Outdated{ID: s.id})
		}
	}
	count := f.sockets.Len()
	for s := f.sockets.Front(); s != nil; s = s.Next() {
		if len(unchanged) > 0 && unchanged[0] == s {
			unchanged = unchanged[1:]
		} else {
			rest = append(rest, s)
		}
	}
	f.endpoint.Unlock()
	return count, f.sendSockets(send, rest, outdated)
}

// RestoreAdvance reads what Advance sends. Restore comes next.
func (f *Forwarder) RestoreAdvance(conn handover.Conn) error {
	head, err := handover.Expect[*handover.Endpoint](conn)
	if err != nil {
		return err
	}
	handover.Discard(head)
	// Totals come in the pause. By then a removed route may have passed its own on to another.
	for i := range head.Routes {
		r := &head.Routes[i]
		r.Total, r.Failures, r.SentBytes, r.ReceivedBytes = 0, 0, 0, 0
	}
	for routes := f.restoreHead(head); ; {
		m, err := conn.Receive()
		if _, done := m.(*handover.Advance); done {
			break
		}
		batch, err := handover.As[*handover.Sockets](m, err)
		if err != nil {
			return err
		}
		if err := f.restoreBatch(batch, routes); err != nil {
			handover.Discard(batch)
			return err
		}
	}
	f.endpoint.Lock()
	defer f.endpoint.Unlock()
	f.advanced = make(map[uint64]*socket, f.sockets.Len())
	for s := f.sockets.Front(); s != nil; s = s.Next() {
		f.advanced[s.id] = s
	}
	return nil
}

// dropOutdated undoes the restoring of sockets. No application or far end sees anything.
func (f *Forwarder) dropOutdated(all []handover.Outdated) error {
	f.endpoint.Lock()
	defer f.endpoint.Unlock()
	advanced := f.advanced
	f.advanced = nil
	for _, outdated := range all {
		s := advanced[outdated.ID]
		if s == nil || s.state != carrying {
			return errors.New("the snapshot takes back a socket that was not sent in advance")
		}
		s.state = released
		f.keeper.Release(&s.item)
		f.poller.discard(s.fd)
		s.conn.Discard()
		s.entry.Free()
		f.sockets.Remove(s)
		s.route.counts.Open--
	}
	f.countDescriptors()
	return nil
}
