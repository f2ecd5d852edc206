package record

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/tagged"
)

// callLedger is the ledger of a Caller's channel.
type callLedger struct {
	leg *leg
	// pending holds the calls that were written and not answered. A cancelled
	// one stays as nil, since it is answered too.
	pending    map[uint64]*Call
	cancelled  int
	generation uint64 // of the path that has carried the cancellations
}

func (l *callLedger) ids() []uint64 { return slices.Sorted(maps.Keys(l.pending)) }

func (l *callLedger) inFlight() bool { return len(l.pending) > l.cancelled }

// take removes a call that gets no further answer. It is nil if it was cancelled.
func (l *callLedger) take(id uint64) *Call {
	call, asked := l.pending[id]
	delete(l.pending, id)
	if call != nil {
		call.item.reclaim(l.leg.conn)
	} else if asked {
		l.cancelled--
	}
	return call
}

func (l *callLedger) cancel(call *Call) {
	id := call.item.id
	l.pending[id] = nil
	l.cancelled++
	l.leg.parser.discard(id)
	l.sendCancel(id)
	if call.item.reclaim(l.leg.conn); l.leg != l.leg.lane.current {
		l.leg.conn.Recheck() // this may have been the last
	}
}

// A cancellation goes as a note, because the window may be full of the very
// calls that wait for the handlers to be cancelled.
func (l *callLedger) sendCancel(id uint64) {
	l.leg.conn.Note(binary.LittleEndian.AppendUint64(nil, id))
}

func (l *callLedger) flowing() {
	if generation := l.leg.conn.Generation(); generation != l.generation {
		l.generation = generation
		if l.cancelled == 0 {
			return
		}
		for _, id := range l.ids() {
			if l.pending[id] == nil {
				l.sendCancel(id)
			}
		}
	}
}

func (l *callLedger) admit(h header) ([]byte, bool, error) {
	g := l.leg
	call, asked := l.pending[h.id]
	switch {
	case g.admitsMark(h):
		return nil, true, nil
	case h.typ != typeReply || g.parser.long.active && g.parser.long.id == h.id:
		return nil, false, errUnexpected(h)
	case l.notBegun(h):
		// The service may have had only the start of a call, which is then not pending.
		return nil, true, nil
	case !asked:
		return nil, false, errUnexpected(h)
	case call == nil:
		return nil, true, nil
	}
	if cap(call.Reply) < h.length || call.Reply == nil {
		call.Reply = make([]byte, h.length)
	}
	call.Reply = call.Reply[:h.length]
	return call.Reply, true, nil
}

func (l *callLedger) notBegun(h header) bool { return h.status == statusNotBegun && l.leg.left }

func (l *callLedger) complete(h header, body []byte) {
	if h.typ == typeLeft {
		l.left(h)
		return
	}
	lane := l.leg.lane
	switch call := l.take(h.id); {
	case call == nil:
	case l.notBegun(h):
		lane.writer.push(&call.item)
	case h.status == statusRefused:
		call.finish(lane.failure(ErrNotDelivered, errors.New(tagged.Printable(string(body)))))
	case h.status == statusDropped:
		call.finish(lane.failure(ErrOutcomeUnknown, errors.New(tagged.Printable(string(body)))))
	default:
		if call.Failed = h.status != statusOK; call.Failed && l.leg.features.codes {
			call.Code = int(int64(h.value))
		}
		call.Node = l.leg.node
		call.finish(nil)
	}
}

// left gives the calls that the instance never read to its successor.
func (l *callLedger) left(mark header) {
	l.leg.takeMark(mark)
	var unread []*item
	for _, id := range l.ids() {
		if id <= mark.id {
			continue
		}
		l.leg.parser.discard(id)
		if call := l.take(id); call != nil {
			unread = append(unread, &call.item)
		}
	}
	l.leg.lane.writer.pushFirst(unread)
}

// A reply that is withdrawn leaves its call waiting for another.
func (*callLedger) abort(header) {}

func (l *callLedger) lost(ending channel.Ending, cause error) bool {
	lane := l.leg.lane
	for _, id := range l.ids() {
		switch call := l.take(id); {
		case call == nil:
		case call.item.endOffset > ending.ReachBytes && ending.Code == channel.Closed:
			// It crossed with the service's farewell; a successor can have it.
			lane.writer.push(&call.item)
		case call.item.endOffset > ending.ReachBytes:
			call.finish(lane.failure(ErrNotDelivered, cause))
		default:
			call.finish(lane.failure(ErrOutcomeUnknown, cause))
		}
	}
	return true
}
