package record

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint/endpointtest"
)

// cutWithACallInFlight leaves a Resume unanswered on path 3, and an Open on path 5.
func cutWithACallInFlight(t *testing.T) (f *far, inFlight, waiting *testCall) {
	f = newTarget(t)
	c := NewCaller(f.Endpoint, target, &f.Quota)
	inFlight = f.call(c, "a")
	f.acceptAs(1, 1, 1)
	f.Relink()
	waiting = f.call(c, "b")
	if asked := requests(f.Sent()); !slices.Equal(asked, []compat.Kind{compat.Resume, compat.Open}) {
		t.Fatalf("the caller sent %v", asked)
	}
	return f, inFlight, waiting
}

func TestACallThatHasNotLeftDoesNotWaitBehindAResume(t *testing.T) {
	f, inFlight, waiting := cutWithACallInFlight(t)
	f.acceptAs(2, 1, 5)
	if f.send(short(typeReply, 2, "B")); string(waiting.Reply) != "B" || inFlight.dones != 0 {
		t.Fatalf("the calls have %q and %v", waiting.Reply, inFlight.Err)
	}
	// The first instance was only slow to come back.
	f.acceptAs(1, 1, 3)
	if f.send(short(typeReply, 1, "A")); string(inFlight.Reply) != "A" || bytes.Contains(f.stream, []byte("b")) || !f.ended {
		t.Fatalf("the call in flight has %q; its instance got %q, and ended is %v", inFlight.Reply, f.stream, f.ended)
	}
}

func TestTheResumeServesIfTheOpenIsRefusedOrFindsTheSameInstance(t *testing.T) {
	for name, answer := range map[string]compat.Frame{
		"refused":           *channel.DetachFrame(5, channel.NoRoute, "the gateway is draining"),
		"the same instance": endpointtest.Request(compat.Accept, 5, termsOf(1, 1)),
	} {
		f, _, waiting := cutWithACallInFlight(t)
		f.Feed(answer)
		f.acceptAs(1, 1, 3)
		if want := slices.Concat(short(typeCall, 1, "a"), short(typeCall, 2, "b")); waiting.dones != 0 || !bytes.Equal(f.stream, want) {
			t.Errorf("%s: the call has %v, and the resumed channel carried %q", name, waiting.Err, f.stream)
		}
	}
}

func TestAMessageTakesANewChannelOnlyIfNoneBeforeItIsInDoubt(t *testing.T) {
	for inDoubt, want := range map[bool][]compat.Kind{true: {compat.Resume}, false: {compat.Resume, compat.Open}} {
		f := newTarget(t)
		s := NewSender(f.Endpoint, target, &f.Quota)
		f.sendMessages(s, "a")
		if f.accept(); !inDoubt {
			f.send(handled(1, 0))
		}
		f.Relink()
		f.Do(func() { _, _ = s.TrySend([]byte("b")) })
		if asked := requests(f.Sent()); !slices.Equal(asked, want) {
			t.Errorf("with a message in doubt %v, the sender sent %v", inDoubt, asked)
		}
	}
}

func TestAHalfSentCallWaitsOutTheResumeWindow(t *testing.T) {
	f := newTarget(t)
	halfSent := f.call(NewCaller(f.Endpoint, target, &f.Quota), strings.Repeat("x", 1<<20))
	f.accept()
	f.Feed(*channel.DetachFrame(1, channel.NoRoute, "the service is not attached"))
	if f.refuseUntil(endpointtest.ResumeWindow/2, halfSent); halfSent.dones != 0 {
		t.Fatalf("the call gave up early: %v", halfSent.Err)
	}
	if f.refuseUntil(2*endpointtest.ResumeWindow, halfSent); !errors.Is(halfSent.Err, ErrNotDelivered) || f.Quota.UsedBytes() != 0 {
		t.Fatalf("the call ends with %v, and %d bytes stay reserved", halfSent.Err, f.Quota.UsedBytes())
	}
}

func TestOnlyWhatWasNotDeliveredMatchesErrNoNode(t *testing.T) {
	f, inFlight, waiting := cutWithACallInFlight(t)
	f.Feed(*channel.NoWayFrame(3, channel.NoRoute, channel.NoNode, "no such node"))
	f.Pass(2 * endpointtest.ResumeWindow)
	if !errors.Is(inFlight.Err, ErrOutcomeUnknown) || errors.Is(inFlight.Err, ErrNoNode) || !errors.Is(waiting.Err, ErrNoNode) || errors.Is(waiting.Err, ErrNoService) {
		t.Fatalf("the calls end with %v and %v", inFlight.Err, waiting.Err)
	}
}
