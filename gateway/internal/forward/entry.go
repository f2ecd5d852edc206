package forward

import (
	"cmp"
	"errors"
	"time"

	"github.com/seamgate/seamgate/gateway/internal/journal"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/handover"
	"github.com/seamgate/seamgate/internal/tagged"
)

// The flags of a socket's entry in the journal.
const (
	flagConfirmed uint32 = 1 << iota
	flagWriteClosed
	flagCloseDelivered
	flagReadClosed
	flagEnded
	flagAborted
)

// The fields of its record.
const (
	tagExposed tagged.Tag = iota + 1
	tagNetwork
	tagAddress
	tagService
	tagNode
	tagBound
	tagProxyProtocol
	tagTerms
	tagSinceMillis
)

// noted is what a socket's entry says, as far as that can change. The terms change with
// the generation and with the accept.
type noted struct {
	flags            uint32
	generation       uint64
	accepted, exists bool
}

// beginEntry moves the channel's bytes into the journal.
func (s *socket) beginEntry() {
	kept, unread := s.conn.Offsets()
	s.forwarder.journal.Begin(&s.entry, s.id, kept, unread)
	s.conn.KeepIn(&s.entry.Out, &s.entry.In)
	s.conn.BeforeSend = s.note
	s.entry.Out.Seal()
	switch {
	case s.state == socketLost:
		s.entry.SetFate(journal.Closed) // the keeper may still have the last gateway's copy
	case s.failure != nil:
		s.entry.SetFate(journal.Failed)
	}
}

// noteAccept comes before an opener first uses its socket. It may have no frame to send for
// long, and a channel recovered as not accepted could go on to another node.
func (s *socket) noteAccept() {
	if !s.noted.accepted && s.conn.Accepted() {
		s.note()
	}
}

// note brings the entry up to date. It comes before each frame, so a recovered channel
// never contradicts what its far end has been told. A channel that is not accepted
// needs no entry at the acceptor, since its opener asks again.
func (s *socket) note() {
	c := s.conn
	if s.state == released || !c.Opener() && !c.Accepted() {
		return
	}
	s.entry.In.Seal()
	now := noted{flags: s.flags(), generation: c.Generation(), accepted: c.Accepted(), exists: true}
	if now == s.noted {
		return
	}
	if now.flags&^s.noted.flags&flagEnded != 0 && !c.Opener() && s.state != finishing {
		s.forwarder.journal.NoteEnding(journal.Ending{Channel: c.Terms().Channel, Code: uint64(c.Ending().Code)})
	}
	// The flags speak of an accepted channel, so an opener's new terms go first.
	newTerms := now.generation != s.noted.generation || now.accepted != s.noted.accepted
	if s.noted.exists && newTerms {
		s.saveRecord()
	}
	s.entry.SetFlags(now.flags)
	if !s.noted.exists {
		s.saveRecord()
	}
	s.noted = now
}

func (s *socket) flags() (flags uint32) {
	c := s.conn
	set := func(flag uint32, on bool) {
		if on {
			flags |= flag
		}
	}
	set(flagConfirmed, c.Confirmed())
	set(flagWriteClosed, c.WriteClosed())
	set(flagCloseDelivered, c.WriteClosed() && c.Delivered())
	set(flagReadClosed, c.ReadClosed())
	if c.Phase() == channel.Ended {
		flags |= flagEnded
		set(flagAborted, s.aborted || s.state != finishing && !s.endedCleanly())
	}
	return flags
}

func (s *socket) saveRecord() {
	f, r, terms := s.forwarder, s.route, s.conn.Terms()
	f.termsScratch = terms.Append(f.termsScratch[:0])
	list := tagged.Flag(f.recordScratch[:0], tagExposed, r.exposed)
	list = tagged.String(list, tagNetwork, r.network)
	list = tagged.String(list, tagAddress, r.address)
	list = tagged.String(list, tagService, r.target.Service)
	list = tagged.String(list, tagNode, r.target.Node)
	list = tagged.String(list, tagBound, r.shown)
	list = tagged.Flag(list, tagProxyProtocol, r.proxyProtocol)
	list = tagged.Bytes(list, tagTerms, f.termsScratch)
	f.recordScratch = tagged.Uint(list, tagSinceMillis, uint64(max(f.clockStart.Add(s.since).UnixMilli(), 0)))
	s.entry.Save(f.recordScratch)
}

// parseEntry returns a recovered connection as a takeover would describe it, but for its descriptor.
func parseEntry(c *journal.Connection) (route handover.Route, record handover.Socket, err error) {
	has := func(flag uint32) bool { return c.Flags&flag != 0 }
	record = handover.Socket{ID: c.ID, ReadEnded: has(flagWriteClosed), Aborted: has(flagAborted), Channel: channel.State{
		Confirmed: has(flagConfirmed), Ended: has(flagEnded), WriteClosed: has(flagWriteClosed), ReadClosed: has(flagReadClosed),
		// Any byte that was read may have been sent.
		Kept: c.Out.Bytes, Acked: c.Out.Start, Sent: c.Out.End(), WrittenBytes: c.Out.End(),
		Unread: c.In.Bytes, ReceivedBytes: c.In.End(),
	}}
	state := &record.Channel
	if state.WriteClosed {
		state.Sent++
	}
	if has(flagCloseDelivered) {
		state.Acked = state.Sent
	}
	termsErr := errors.New("a record has no terms")
	r := tagged.NewReader(c.Record)
	for r.Next() {
		switch r.Tag() {
		case tagExposed:
			route.Exposed = r.Flag()
		case tagNetwork:
			route.Network = string(r.Bytes())
		case tagAddress:
			route.Address = string(r.Bytes())
		case tagService:
			route.Target.Service = string(r.Bytes())
		case tagNode:
			route.Target.Node = string(r.Bytes())
		case tagBound:
			route.Bound = r.Text()
		case tagProxyProtocol:
			route.ProxyProtocol = r.Flag()
		case tagTerms:
			state.Terms, termsErr = channel.ParseTerms(r.Bytes())
		case tagSinceMillis:
			record.Age = max(time.Since(time.UnixMilli(int64(min(r.Uint(), 1<<42)))), 0)
		}
	}
	state.Opener = !route.Exposed
	return route, record, cmp.Or(r.Err(), termsErr, checkAddress(route.Network, route.Address))
}
