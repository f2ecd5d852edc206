package record

import (
	"fmt"
	"slices"

	"github.com/seamgate/seamgate/internal/buffer"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/ident"
)

const (
	// maxCopiedBytes bounds the messages that wait as copies, so that their
	// senders need not. Past it, a sender waits.
	maxCopiedBytes    = 1 << 20
	copyOverheadBytes = 256
)

// Op is a Send or a Flush that may have to wait.
type Op struct {
	// Done is called once, when Err is set.
	Done func()
	// Err is a *Failure, or nil.
	Err error
	// Handled, of a Flush, counts the messages since the last verdict that are
	// known to have been handled. They are the first ones.
	Handled int

	item   item
	sender *Sender        // nil once done
	copied *buffer.Buffer // set if nobody waits for this message
	covers uint64         // of a flush that is written: the takenCount that must be handled
	next   *Op            // among the spare ones
}

// Sender sends one-way messages to one target, in order.
type Sender struct {
	lane
	ledger      *messageLedger // of the channel that is being written, or the last one
	copiedBytes int
	spare       *Op
	flushes     []*Op // written, and not yet answered

	// Of the takenCount messages that were ever written, the first flushedCount
	// have been accounted for by a Flush. From there to knownCount they were handled.
	takenCount, flushedCount, knownCount uint64
	// loss is a loss of messages that no Flush has reported.
	loss *Failure
	// reportedAll says that a waiting flush covers all that the last channel lost.
	reportedAll bool
}

// NewSender returns a Sender whose channels draw on quota.
func NewSender(e *endpoint.Endpoint, target ident.Target, quota *channel.Quota) *Sender {
	s := &Sender{ledger: new(messageLedger)}
	s.lane = newLane(e, target, quota, s)
	s.terms.OneWay, s.writer.ordered = true, true
	s.writer.full = func() bool { return s.ledger.full() }
	return s
}

// Idle reports whether there is no work, no channel and nothing for a Flush to report.
func (s *Sender) Idle() bool { return s.lane.Idle() && !s.Unflushed() }

// TrySend is TrySendRequest for a message with no metadata.
func (s *Sender) TrySend(msg []byte) (done bool, err error) {
	return s.TrySendRequest(&Request{Body: msg})
}

// TrySendRequest takes a message that has no Parts, or refuses it, if either can
// be done without waiting.
func (s *Sender) TrySendRequest(msg *Request) (done bool, err error) {
	switch g := s.current; {
	case s.loss != nil:
		// The earlier outcome is text only: this message was not delivered.
		return true, s.failure(ErrNotDelivered, fmt.Errorf("an earlier message was lost (%s): call Flush to take note of it", s.loss.Cause.Error()))
	case g != nil && g.ledger != nil && s.writer.idle() && len(msg.Body) <= WholeBytes && g.conn.Room() > 0 && !s.ledger.full():
		s.used = true
		s.writer.writeMetadata(g.conn, msg.Metadata)
		s.writer.write(g.conn, header{typ: typeMessage, length: len(msg.Body)}, msg.Body)
		s.countWritten()
	case s.copiedBytes+copyCost(msg) <= maxCopiedBytes:
		s.submit(s.own(*msg, buffer.Copy(msg.Body)))
	default:
		return false, nil
	}
	return true, nil
}

func copyCost(msg *Request) int { return len(msg.Body) + len(msg.Metadata) + copyOverheadBytes }

// own returns a message that nobody waits for, whose body is in copied.
func (s *Sender) own(msg Request, copied *buffer.Buffer) *item {
	op := s.spare
	if op == nil {
		op = new(Op)
	}
	s.spare, op.copied, msg.Body = op.next, copied, copied.Bytes
	s.copiedBytes += copyCost(&msg)
	return s.prepare(op, typeMessage, msg)
}

// Send is SendRequest for a message with no metadata.
func (s *Sender) Send(op *Op, msg []byte) { s.SendRequest(op, &Request{Body: msg}) }

// SendRequest queues a message that TrySendRequest did not take. Its body is read until op is done.
func (s *Sender) SendRequest(op *Op, msg *Request) { s.submit(s.prepare(op, typeMessage, *msg)) }

// Flush has op done when every message so far has been handled, or is lost.
func (s *Sender) Flush(op *Op) {
	it := s.prepare(op, typeSync, Request{})
	if s.loss == nil && (!s.writer.idle() || s.ledger.inFlight()) {
		s.submit(it)
		return
	}
	s.report(op)
	s.loss, s.flushedCount = nil, s.takenCount
}

// Unflushed reports whether there are messages that no Flush has accounted for.
func (s *Sender) Unflushed() bool {
	return s.loss != nil || !s.writer.idle() || s.flushedCount < s.takenCount
}

// InFlight returns how many messages are not known to have been handled.
func (s *Sender) InFlight() int { return s.ledger.unhandled() }

func (s *Sender) prepare(op *Op, typ recordType, request Request) *item {
	op.item = item{header: header{typ: typ}, Request: request, owner: op}
	op.sender, op.Err, op.Handled = s, nil, 0
	return &op.item
}

func (s *Sender) countWritten() {
	s.ledger.writtenCount++
	s.takenCount++
}

// handledUpTo counts the messages that a flush can report as handled.
func (s *Sender) handledUpTo(count uint64) int {
	return int(max(min(s.knownCount, count), s.flushedCount) - s.flushedCount)
}

func (s *Sender) report(flush *Op) {
	flush.Handled = s.handledUpTo(s.takenCount)
	// Several flushes can share a loss, and only the first has the messages before it.
	if s.knownCount = s.flushedCount; s.loss == nil {
		flush.finish(nil)
	} else {
		flush.finish(s.loss)
	}
}

// Cancel ends the operation at once, unless it is done.
func (op *Op) Cancel(cause error) {
	s := op.sender
	if s == nil {
		return
	}
	if op.item.Listed() {
		s.writer.withdraw(s.conn(), &op.item)
	}
	if op.item.typ == typeMessage {
		op.finish(s.failure(ErrNotDelivered, cause))
		s.answerFirstFlushes()
		return
	}
	s.flushes = slices.DeleteFunc(s.flushes, func(other *Op) bool { return other == op })
	op.Handled = s.handledUpTo(s.takenCount)
	op.finish(s.failure(ErrOutcomeUnknown, cause))
}

func (op *Op) written() {
	s := op.sender
	if op.item.typ == typeMessage {
		s.countWritten()
		op.finish(nil)
		return
	}
	op.covers = s.takenCount
	s.flushes = append(s.flushes, op)
	s.answerFlushes()
}

func (op *Op) finish(err error) {
	s, costBytes := op.sender, copyCost(&op.item.Request)
	op.sender, op.item.Request, op.Err = nil, Request{}, err
	if op.copied == nil {
		op.Done()
		return
	}
	s.copiedBytes -= costBytes
	op.copied.Release()
	// A handover can bring back far more messages than usually wait.
	if op.copied = nil; s.copiedBytes <= maxCopiedBytes {
		op.next, s.spare = s.spare, op
	}
}

func (s *Sender) answerFlushes() {
	for len(s.flushes) > 0 && s.flushes[0].covers <= s.takenCount-uint64(s.ledger.unhandled()) {
		flush := s.flushes[0]
		s.flushes = slices.Delete(s.flushes, 0, 1)
		flush.Handled, s.flushedCount = s.handledUpTo(flush.covers), flush.covers
		flush.finish(nil)
	}
}

// answerFirstFlushes answers those with no message left before them, which must
// not wait for a channel: there may never be another.
func (s *Sender) answerFirstFlushes() {
	for queue := &s.writer.bulk; queue.Len() > 0 && queue.Front().typ == typeSync && !s.ledger.inFlight() && s.loss == nil; {
		queue.PopFront().owner.written()
	}
}

func (s *Sender) begin(g *leg) ledger {
	if s.ledger = (&messageLedger{sender: s, leg: g}); g.features.handover {
		g.conn.Retain()
	}
	return s.ledger
}

// unsent sees the waiting records in order, so each flush learns of exactly the
// losses before it.
func (s *Sender) unsent(items []*item, cause error) {
	reported := s.reportedAll
	for _, flush := range s.flushes {
		s.report(flush)
	}
	s.flushes, s.reportedAll = nil, false
	for _, it := range items {
		op, _ := it.owner.(*Op)
		if it.typ == typeSync {
			s.report(op)
			reported = true
			continue
		}
		if op.copied != nil {
			reported = false
			if s.loss == nil {
				s.loss = s.lossOfUnsent(cause)
			}
		}
		op.finish(s.failure(ErrNotDelivered, cause))
	}
	if reported {
		s.loss, s.flushedCount = nil, s.takenCount
	}
}

// lossOfUnsent says that nothing was delivered only if that is true of every
// message since the last Flush, because the caller may send them all again.
func (s *Sender) lossOfUnsent(cause error) *Failure {
	if s.flushedCount < s.takenCount {
		return s.failure(ErrOutcomeUnknown, cause)
	}
	return s.failure(ErrNotDelivered, cause)
}
