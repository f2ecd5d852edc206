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
	copyOverheadBytes = 192
)

// Op is a Send or a Flush that may have to wait.
type Op struct {
	// Done is called once, when Err is set.
	Done func()
	// Err is a *Failure, or nil.
	Err error

	item   item
	sender *Sender        // nil once done
	copied *buffer.Buffer // set if nobody waits for this message
	count  uint64         // of a flush: the messages that must be handled
	covers uint64         // and the same in takenCount
	next   *Op            // among the spare ones
}

// Sender sends one-way messages to one target, in order.
type Sender struct {
	lane
	writtenCount, handledCount uint64 // on the present channel
	copiedBytes                int
	spare                      *Op
	flushes                    []*Op // written, and not yet answered

	// flushedCount of the takenCount messages that were ever written have been
	// accounted for by a Flush.
	takenCount, flushedCount uint64
	// loss is a loss of messages that no Flush has reported.
	loss *Failure
	// reportedAll says that a waiting flush covers all that the last channel lost.
	reportedAll bool
}

// NewSender returns a Sender whose channels draw on quota.
func NewSender(e *endpoint.Endpoint, target ident.Target, quota *channel.Quota) *Sender {
	s := &Sender{}
	s.lane = lane{target: target, quota: quota, user: s, writer: writer{endpoint: e, ordered: true}}
	return s
}

// Idle reports whether there is no work, no channel and no loss to report.
func (s *Sender) Idle() bool { return s.lane.Idle() && s.loss == nil }

// TrySend takes msg, or refuses it, if either can be done without waiting.
func (s *Sender) TrySend(msg []byte) (done bool, err error) {
	switch {
	case s.loss != nil:
		// The earlier outcome is text only: this message was not delivered.
		return true, s.failure(ErrNotDelivered, fmt.Errorf("an earlier message was lost (%s): call Flush to take note of it", s.loss.Cause.Error()))
	case s.conn != nil && s.writer.idle() && len(msg) <= WholeBytes && s.conn.Room() > 0:
		s.used = true
		s.writer.write(s.conn, header{typ: typeMessage, length: len(msg)}, msg)
		s.writtenCount++
		s.takenCount++
	case s.copiedBytes+len(msg)+copyOverheadBytes <= maxCopiedBytes:
		op := s.spare
		if op == nil {
			op = new(Op)
		}
		s.spare = op.next
		op.copied = buffer.Copy(msg)
		s.copiedBytes += len(msg) + copyOverheadBytes
		s.start(op, typeMessage, op.copied.Bytes)
	default:
		return false, nil
	}
	return true, nil
}

// Send queues a message that TrySend did not take. msg is read until op is done.
func (s *Sender) Send(op *Op, msg []byte) { s.start(op, typeMessage, msg) }

// Flush has op done when every message so far has been handled, or is lost.
func (s *Sender) Flush(op *Op) {
	if s.loss == nil && (!s.writer.idle() || s.inFlight()) {
		s.start(op, typeSync, nil)
		return
	}
	op.sender = s
	s.report(op)
	s.loss, s.flushedCount = nil, s.takenCount
}

// Unflushed reports whether there are messages that no Flush has accounted for.
func (s *Sender) Unflushed() bool {
	return s.loss != nil || !s.writer.idle() || s.flushedCount < s.takenCount
}

func (s *Sender) start(op *Op, typ recordType, body []byte) {
	op.item = item{header: header{typ: typ}, body: body, owner: op}
	op.sender, op.Err = s, nil
	s.submit(&op.item)
}

func (s *Sender) report(flush *Op) {
	if s.loss == nil {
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
		s.writer.withdraw(s.conn, &op.item)
	}
	if op.item.typ == typeMessage {
		op.finish(s.failure(ErrNotDelivered, cause))
		return
	}
	s.flushes = slices.DeleteFunc(s.flushes, func(other *Op) bool { return other == op })
	op.finish(s.failure(ErrOutcomeUnknown, cause))
}

func (op *Op) written() {
	s := op.sender
	if op.item.typ == typeMessage {
		s.writtenCount++
		s.takenCount++
		op.finish(nil)
		return
	}
	op.count, op.covers = s.writtenCount, s.takenCount
	s.flushes = append(s.flushes, op)
	s.answerFlushes()
}

func (op *Op) finish(err error) {
	s := op.sender
	op.sender, op.item.body, op.Err = nil, nil, err
	if op.copied == nil {
		op.Done()
		return
	}
	s.copiedBytes -= len(op.copied.Bytes) + copyOverheadBytes
	op.copied.Release()
	op.copied, op.next, s.spare = nil, s.spare, op
}

func (s *Sender) answerFlushes() {
	for len(s.flushes) > 0 && s.flushes[0].count <= s.handledCount {
		s.flushedCount = s.flushes[0].covers
		s.flushes[0].finish(nil)
		s.flushes = slices.Delete(s.flushes, 0, 1)
	}
}

// InFlight returns how many messages are not known to have been handled.
func (s *Sender) InFlight() int { return int(s.writtenCount - s.handledCount) }

func (s *Sender) inFlight() bool { return s.handledCount < s.writtenCount }

func (*Sender) flowing() {}

func (s *Sender) admit(h header) ([]byte, bool, error) {
	if h.typ != typeHandled || h.length != 0 || h.id < s.handledCount || h.id > s.writtenCount {
		return nil, false, errUnexpected(h)
	}
	return nil, true, nil
}

func (s *Sender) complete(h header, _ []byte) {
	s.handledCount = h.id
	s.answerFlushes()
}

func (*Sender) abort(header) {}

func (s *Sender) lost(_ channel.Ending, cause error) bool {
	if s.inFlight() {
		s.loss = &Failure{Target: s.target, Outcome: ErrOutcomeUnknown, Cause: cause}
	}
	begun := s.writer.bulk.Len() > 0 && s.writer.bulk.Front().started
	carry := !s.inFlight() && !begun
	s.reportedAll = len(s.flushes) > 0 && s.flushes[len(s.flushes)-1].count == s.writtenCount
	s.writtenCount, s.handledCount = 0, 0
	return carry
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
		return &Failure{Target: s.target, Outcome: ErrOutcomeUnknown, Cause: cause}
	}
	return &Failure{Target: s.target, Outcome: ErrNotDelivered, Cause: cause}
}
