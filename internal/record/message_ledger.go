package record

import (
	"errors"
	"fmt"

	"github.com/seamgate/seamgate/internal/buffer"
	"github.com/seamgate/seamgate/internal/channel"
)

// What a channel keeps of messages that its service has not handled, in case a
// successor must have them. At either limit no further message begins.
const (
	maxRetainedBytes    = 32 << 20
	maxRetainedMessages = 64 << 10
)

// messageLedger is the ledger of a Sender's channel.
type messageLedger struct {
	sender                     *Sender
	leg                        *leg
	writtenCount, handledCount uint64
	// moving says that the channel gets no further message, and is given up once none is in flight.
	moving bool
}

func (l *messageLedger) unhandled() int { return int(l.writtenCount - l.handledCount) }

func (l *messageLedger) inFlight() bool { return l.handledCount < l.writtenCount }

// full says that no further record may begin. The limits need a message in flight,
// since only the news of one frees anything.
func (l *messageLedger) full() bool {
	return l.moving || l.inFlight() && l.leg.features.handover &&
		(l.unhandled() >= maxRetainedMessages || l.leg.conn.RetainedBytes() >= maxRetainedBytes)
}

func (l *messageLedger) flowing() {
	if s := l.sender; l.moving && !l.inFlight() && l.leg == s.current {
		s.moveOn()
		s.answerFirstFlushes()
		return
	}
	l.forgetRest()
}

// forgetRest forgets what is no message: with none in flight, the stream holds only
// Syncs and long messages that were withdrawn, and perhaps one that is begun.
func (l *messageLedger) forgetRest() {
	if !l.leg.features.handover || l.inFlight() {
		return
	}
	offset := l.leg.conn.WrittenBytes()
	if it := l.sender.writer.begun(); it != nil {
		offset = it.startOffset
	}
	l.leg.conn.Forget(offset) // if that is not acknowledged yet, the next time
}

func (l *messageLedger) admit(h header) ([]byte, bool, error) {
	if !l.leg.admitsMark(h) && (h.typ != typeHandled || h.length != 0 || h.id < l.handledCount || h.id > l.writtenCount) {
		return nil, false, errUnexpected(h)
	}
	return nil, true, nil
}

func (l *messageLedger) complete(h header, _ []byte) {
	s, conn := l.sender, l.leg.conn
	switch {
	case conn.Phase() == channel.Ended:
	case h.typ == typeLeft:
		l.left(h)
	case h.id == l.handledCount:
	case l.leg.features.handover && !conn.Forget(h.value):
		conn.End(channel.Aborted, fmt.Sprintf("the service says that it has handled messages up to offset %d, which it cannot have", h.value))
	default:
		l.handledCount = h.id
		s.knownCount = s.takenCount - uint64(l.unhandled())
		s.answerFlushes()
	}
}

func (*messageLedger) abort(header) {}

// left queues again, for the successor, all that the instance has not handled.
// Each flush that waits keeps its place among them.
func (l *messageLedger) left(mark header) {
	s := l.sender
	if l != s.ledger {
		return // the lane has moved on, with nothing in flight here
	}
	messages, err := l.readBack()
	if err != nil {
		l.leg.conn.End(channel.Aborted, err.Error())
		return
	}
	l.leg.takeMark(mark)
	s.takenCount -= uint64(len(messages))
	l.writtenCount = l.handledCount
	items := make([]*item, 0, len(messages)+len(s.flushes))
	for i, m := range messages {
		items = append(items, s.own(Request{Metadata: m.metadata}, m.body))
		for ; len(s.flushes) > 0 && s.flushes[0].covers <= s.takenCount+uint64(i)+1; s.flushes = s.flushes[1:] {
			items = append(items, &s.flushes[0].item)
		}
	}
	s.writer.pushFirst(items)
	s.answerFirstFlushes()
}

// readBack parses the stream that the channel has retained.
func (l *messageLedger) readBack() ([]retainedMessage, error) {
	if !l.inFlight() {
		return nil, nil
	}
	var p parser
	var r retainedReader
	var err error
	for piece := range l.leg.conn.Retained() {
		if _, err = p.feed(piece, &r); err != nil {
			break
		}
	}
	r.abort(header{})
	if err == nil && len(r.whole) == l.unhandled() {
		return r.whole, nil
	}
	for _, m := range r.whole {
		m.body.Release()
	}
	return nil, errors.New("the service's count of handled messages does not agree with its offset")
}

func (l *messageLedger) lost(ending channel.Ending, cause error) bool {
	s := l.sender
	if l.leg != s.current {
		return true
	}
	if l.inFlight() {
		s.loss = s.failure(ErrOutcomeUnknown, cause)
	}
	carry := !l.inFlight() && (s.writer.begun() == nil || ending.Code == channel.Closed)
	s.reportedAll = len(s.flushes) > 0 && s.flushes[len(s.flushes)-1].covers == s.takenCount
	l.writtenCount = l.handledCount
	s.answerFirstFlushes()
	return carry
}

type retainedMessage struct {
	body     *buffer.Buffer
	metadata []byte
}

// retainedReader collects the whole messages of a stream that a Sender wrote.
type retainedReader struct {
	whole    []retainedMessage
	arriving retainedMessage
}

func (r *retainedReader) admit(h header) ([]byte, bool, error) {
	// A service that gave a wrong offset has had the inside of a body parsed.
	// Only the Sync of MoveOn comes between the pieces of a message.
	if r.arriving.body != nil && h.typ != typeSync {
		return nil, false, errUnexpected(h)
	}
	switch h.typ {
	case typeMetadata:
		r.arriving.metadata = make([]byte, h.length)
		return r.arriving.metadata, true, nil
	case typeMessage:
		r.arriving.body = buffer.Get(h.length)
		return r.arriving.body.Bytes, true, nil
	default:
		return nil, true, nil
	}
}

func (r *retainedReader) complete(h header, _ []byte) {
	if h.typ == typeMessage {
		r.whole, r.arriving = append(r.whole, r.arriving), retainedMessage{}
	}
}

func (r *retainedReader) abort(header) {
	r.arriving.body.Release()
	r.arriving = retainedMessage{}
}
