package record

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint/endpointtest"
)

func TestAMessageWrittenWhileAPathFlickersIsNotLeftBehindForTheCandidate(t *testing.T) {
	f := newTarget(t)
	s := NewSender(f.Endpoint, target, &f.Quota)
	f.sendMessages(s, "a")
	f.acceptAs(1, 2, 1)
	f.send(handled(1, headerBytes+1))
	f.Feed(*channel.DetachFrame(1, channel.Broken, "cut"))
	f.sendMessages(s, "b") // the resume has path 3, and the candidate 5

	resumed := endpointtest.Request(compat.Accept, 3, termsOf(1, 2))
	resumed.Ack = headerBytes + 1
	f.FeedPart(resumed)
	f.Lock()
	_, _ = s.TrySend([]byte("c"))
	f.UnlockUnsettled()
	f.Feed(*channel.DetachFrame(3, channel.Broken, "cut"), endpointtest.Request(compat.Accept, 5, termsOf(2, 2)))

	flush := f.flush(s)
	if flush.dones != 0 || s.InFlight() != 2 {
		t.Fatalf("two messages are unhandled, but the flush was done %d times with %v, and %d are in flight", flush.dones, flush.Err, s.InFlight())
	}
	if f.Pass(endpointtest.ResumeWindow + time.Second); !errors.Is(flush.Err, ErrOutcomeUnknown) {
		t.Fatalf("the flush has %v", flush.Err)
	}
}

func TestFlushesThatShareALossCountAHandledMessageOnce(t *testing.T) {
	f := newTarget(t)
	s := NewSender(f.Endpoint, target, &f.Quota)
	f.sendMessages(s, "a", "b")
	first := f.flush(s)
	f.sendMessages(s, "c")
	second := f.flush(s)
	f.sendMessages(s, "d")
	f.acceptAs(1, 2, 1)
	f.send(handled(1, headerBytes+1))
	f.end(channel.Unknown, 0)
	for i, flush := range []*testFlush{first, second, f.flush(s)} {
		if want := []int{1, 0, 0}[i]; flush.Handled != want || !errors.Is(flush.Err, ErrOutcomeUnknown) {
			t.Errorf("flush %d has %d and %v, want %d", i, flush.Handled, flush.Err, want)
		}
	}
}

func TestAWrongOffsetIntoABodyThatLooksLikeRecordsIsRefused(t *testing.T) {
	long := WholeBytes + 1
	lookalike := slices.Concat(head(header{typ: typeMessage, length: long}), short(typeMessage, 0, "x"), head(header{typ: typePiece, length: long}))
	f := newTarget(t)
	s := NewSender(f.Endpoint, target, &f.Quota)
	f.sendMessages(s, string(lookalike), "", string(make([]byte, long-2*headerBytes)))
	f.acceptAs(1, 2, 1)
	f.acknowledgeAll()
	flush := f.flush(s)
	if f.send(handled(1, headerBytes), mark(0, 0)); !f.ended || !errors.Is(flush.Err, ErrOutcomeUnknown) {
		t.Fatalf("ended is %v, and the flush has %v", f.ended, flush.Err)
	}
}
