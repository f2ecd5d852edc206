package record

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint/endpointtest"
	"github.com/seamgate/seamgate/internal/ident"
)

func TestOnlyCallsThatTheMarkGivesBackGoToTheSuccessor(t *testing.T) {
	f := newTarget(t)
	c := NewCaller(f.Endpoint, target, &f.Quota)
	begun, waiting, unread := f.call(c, "a"), f.call(c, "b"), f.call(c, "c")
	f.acceptAs(1, 2, 1)
	f.send(mark(2, statusExpected), notBegun(2))
	old := *f
	if f.acceptAs(2, 2, 3); !bytes.Equal(f.stream, slices.Concat(short(typeCall, 4, "c"), short(typeCall, 5, "b"))) {
		t.Fatalf("the successor got %q", f.stream)
	}
	f.send(short(typeReply, 4, "C"), short(typeReply, 5, "B"))
	if old.send(short(typeReply, 1, "A")); !old.ended {
		t.Error("the old channel outlasts its last answer")
	}
	for call, want := range map[*testCall]string{begun: "A", waiting: "B", unread: "C"} {
		if call.dones != 1 || call.Err != nil || string(call.Reply) != want {
			t.Errorf("a call was done %d times with %q and %v, want %q", call.dones, call.Reply, call.Err, want)
		}
	}
}

func TestACallThatHadBegunIsNeverSentAgain(t *testing.T) {
	f := newTarget(t)
	begun := f.call(NewCaller(f.Endpoint, target, &f.Quota), "a")
	f.acceptAs(1, 2, 1)
	f.send(mark(1, statusExpected))
	f.Feed(*channel.GoneFrame(1, "killed"))
	if asked := requests(f.Sent()); !errors.Is(begun.Err, ErrOutcomeUnknown) || asked != nil {
		t.Fatalf("the call has %v, and the caller sent %v", begun.Err, asked)
	}
}

func TestUnhandledMessagesGoToTheSuccessorInOrder(t *testing.T) {
	for _, version := range []uint64{1, 2} {
		f := newTarget(t)
		s := NewSender(f.Endpoint, target, &f.Quota)
		f.sendMessages(s, "a", "b")
		flush := f.flush(s)
		f.Do(func() { _, _ = s.TrySendRequest(&Request{Body: []byte("c"), Metadata: []byte("meta")}) })
		f.acceptAs(1, 2, 1)
		f.send(handled(1, headerBytes+1), mark(0, statusExpected))
		f.sendMessages(s, "d")
		if !f.ended {
			t.Error("the old channel stays open")
		}

		f.acceptAs(2, version, 3)
		metadata := map[uint64][]byte{2: short(typeMetadata, 0, "meta")}[version]
		want := slices.Concat(short(typeMessage, 0, "b"), short(typeSync, 0, ""), metadata, short(typeMessage, 0, "c"), short(typeMessage, 0, "d"))
		if !bytes.Equal(f.stream, want) || flush.dones != 0 {
			t.Fatalf("version %d: the flush was done %d times, and the successor got %q", version, flush.dones, f.stream)
		}
		if f.send(handled(1, headerBytes+1)); flush.dones != 1 || flush.Err != nil || flush.Handled != 2 || s.copiedBytes != 0 {
			t.Fatalf("version %d: the flush was done %d times with %d and %v", version, flush.dones, flush.Handled, flush.Err)
		}
	}
}

func TestAHalfSentMessageStartsAgainBehindThoseGivenBack(t *testing.T) {
	f, long := newTarget(t), strings.Repeat("L", 200<<10)
	s := NewSender(f.Endpoint, target, &f.Quota)
	f.sendMessages(s, "a", long)
	f.acceptAs(1, 2, 1)
	f.send(mark(0, 0))
	f.acceptAs(2, 2, 3)
	f.acknowledgeAll()
	if start := slices.Concat(short(typeMessage, 0, "a"), head(header{typ: typeMessage, length: len(long)})); !bytes.HasPrefix(f.stream, start) || s.InFlight() != 2 {
		t.Fatalf("%d are in flight, and the successor got %.60q", s.InFlight(), f.stream)
	}
}

func TestACallerWaitsForASuccessorOnlyIfOneIsExpected(t *testing.T) {
	for _, s := range []status{0, statusExpected} {
		f, successor := newTarget(t), new(Successor)
		told, other := NewCaller(f.Endpoint, target, &f.Quota), NewCaller(f.Endpoint, target, &f.Quota)
		told.Share(successor)
		other.Share(successor)
		f.call(told, "a")
		f.acceptAs(1, 2, 1)
		f.send(short(typeReply, 1, ""), mark(1, s))
		call := f.call(other, "b")
		if f.refuseUntil(endpointtest.ResumeWindow/2, call); (call.dones == 0) != (s == statusExpected) {
			t.Fatalf("with status %d, the call has %v after half the window", s, call.Err)
		}
		if f.refuseUntil(2*endpointtest.ResumeWindow, call); !errors.Is(call.Err, ErrNotDelivered) || !errors.Is(call.Err, ErrNoService) {
			t.Fatalf("with status %d, the call ends with %v", s, call.Err)
		}
	}
}

func TestASenderKeepsABoundedNumberOfUnhandledMessages(t *testing.T) {
	f := newTarget(t)
	s := NewSender(f.Endpoint, target, &f.Quota)
	f.sendMessages(s, "")
	f.acceptAs(1, 2, 1)
	taken := 1
	for done := true; done && taken < 2*maxRetainedMessages; f.acknowledgeAll() {
		f.Do(func() {
			for i := 0; i < 1000 && done; i++ {
				done, _ = s.TrySend(nil)
				taken++
			}
		})
	}
	if s.InFlight() != maxRetainedMessages || taken >= 2*maxRetainedMessages {
		t.Fatalf("%d are in flight of %d taken", s.InFlight(), taken)
	}
	if f.send(handled(10, 10*headerBytes)); s.InFlight() != maxRetainedMessages || len(f.stream) != (maxRetainedMessages+10)*headerBytes {
		t.Fatalf("after ten were handled, %d bytes have been sent", len(f.stream))
	}
}

func TestAServiceThatMiscountsCausesAnUnknownOutcome(t *testing.T) {
	for name, stream := range map[string][]byte{
		"an offset never sent":       handled(1, 1<<20),
		"an offset inside a message": slices.Concat(handled(1, 3), mark(0, 0)),
		"an offset past its count":   slices.Concat(handled(1, 2*(headerBytes+1)), mark(0, 0)),
	} {
		f := newTarget(t)
		s := NewSender(f.Endpoint, target, &f.Quota)
		f.sendMessages(s, "a", "b", "c")
		flush := f.flush(s)
		f.acceptAs(1, 2, 1)
		if f.send(stream); !f.ended || !errors.Is(flush.Err, ErrOutcomeUnknown) {
			t.Errorf("%s: ended is %v, and the flush has %v", name, f.ended, flush.Err)
		}
	}
}

func TestAFlushCountsTheMessagesHandledBeforeALoss(t *testing.T) {
	f := newTarget(t)
	s := NewSender(f.Endpoint, target, &f.Quota)
	f.sendMessages(s, "a", "b", "c")
	f.acceptAs(1, 2, 1)
	f.send(handled(2, 2*(headerBytes+1)))
	f.end(channel.Unknown, 0)
	if flush := f.flush(s); flush.Handled != 2 || !errors.Is(flush.Err, ErrOutcomeUnknown) {
		t.Fatalf("the flush has %d and %v", flush.Handled, flush.Err)
	}
	if flush := f.flush(s); flush.Handled != 0 || flush.Err != nil {
		t.Fatalf("the next has %d and %v", flush.Handled, flush.Err)
	}
}

// An idle Sender may be forgotten, and its successor would say ErrNotDelivered of them all.
func TestASenderWithHandledButUnflushedMessagesIsNotIdle(t *testing.T) {
	f := newTarget(t)
	s := NewSender(f.Endpoint, target, &f.Quota)
	f.sendMessages(s, "a")
	f.accept()
	f.send(handled(1, 0))
	f.Pass(idleTime + time.Second)
	if f.feed(); !f.ended || s.Idle() {
		t.Fatalf("the channel's ended is %v, and the sender's idle %v", f.ended, s.Idle())
	}
	if flush := f.flush(s); flush.Err != nil || !s.Idle() {
		t.Fatalf("after a flush with %v, idle is %v", flush.Err, s.Idle())
	}
}

// A roll drains a node and then shuts its service down.
func TestASenderThatWasToldToMoveOnInsideALongMessageStillHandsOver(t *testing.T) {
	f, long := newTarget(t), strings.Repeat("L", 200<<10)
	s := NewSender(f.Endpoint, ident.Target{Service: "kv", Node: "a"}, &f.Quota)
	f.sendMessages(s, "a", long)
	flush := f.flush(s)
	f.acceptAs(1, 2, 1)
	f.Do(func() {
		if s.MoveOn(); !s.ledger.moving || s.writer.begun() == nil {
			t.Error("the sender is not moving with a message half sent")
		}
	})
	if f.send(mark(0, statusExpected)); flush.dones != 0 {
		t.Fatalf("the flush ended with %v", flush.Err)
	}
	f.acceptAs(2, 2, 3)
	f.acknowledgeAll()
	if start := slices.Concat(short(typeMessage, 0, "a"), head(header{typ: typeMessage, length: len(long)})); !bytes.HasPrefix(f.stream, start) || s.InFlight() != 2 {
		t.Fatalf("%d are in flight, and the successor got %.60q", s.InFlight(), f.stream)
	}
}
