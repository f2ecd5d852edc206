package channel

import (
	"cmp"
	"errors"
	"testing"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/ident"
)

func TestAResumeReplaysExactlyWhatDidNotArrive(t *testing.T) {
	p := newPair(t)
	p.opener.Write(nil, []byte("arrived, "))
	p.deliver(p.opener, p.acceptor)
	p.opener.Write(nil, []byte("lost"))
	p.cut(Broken)
	if replayed := p.resume(); replayed != len("lost") || string(p.acceptor.read) != "arrived, lost" {
		t.Fatalf("replayed %d bytes, and read %q", replayed, p.acceptor.read)
	}
}

func TestOnlyALaterPathWithTheTokenIsAdmitted(t *testing.T) {
	p := newPair(t)
	p.cut(Broken)
	p.resume()
	token := p.opener.Terms().Token
	for name, c := range map[string]struct {
		kind  compat.Kind
		terms Terms
		want  error
	}{
		"the next path":    {compat.Resume, Terms{Token: token, Generation: 3}, nil},
		"the present path": {compat.Resume, Terms{Token: token, Generation: 2}, ErrStalePath},
		"an earlier path":  {compat.Resume, Terms{Token: token, Generation: 1}, ErrStalePath},
		"a wrong token":    {compat.Resume, Terms{Token: ident.ID{9}, Generation: 3}, ErrWrongToken},
		"no token":         {compat.Resume, Terms{Generation: 3}, ErrWrongToken},
		"another service":  {compat.Resume, Terms{Token: token, Generation: 3, Target: ident.Target{Service: "other"}}, ErrWrongToken},
		"a second open":    {compat.Open, Terms{Generation: 3}, ErrStalePath},
	} {
		c.terms.Target.Service = cmp.Or(c.terms.Target.Service, "kv")
		if err := p.acceptor.Admit(c.kind, &c.terms); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestALostLastAcknowledgementIsRepeatedByAResume(t *testing.T) {
	p := newPair(t)
	p.opener.CloseWrite()
	p.settle()
	p.acceptor.Write(nil, []byte("bye"))
	p.acceptor.CloseWrite()
	p.deliver(p.acceptor, p.opener)
	p.cut(Broken)
	if p.opener.Phase() != Resuming || p.acceptor.Delivered() {
		t.Fatal("the acknowledgement was not lost")
	}
	p.resume()
	p.wantEnding(p.acceptor, Finished, "")
	p.wantEnding(p.opener, Finished, "")
}

func TestAWindowGrowsForAReaderThatKeepsUp(t *testing.T) {
	p := newPair(t)
	p.stream(8 << 20)
	window, quota := p.acceptor.recv.window.sizeBytes, p.acceptor.quota
	if len(p.acceptor.read) != 8<<20 || window < 8*initialBytes || quota.UsedBytes() > quota.LimitBytes/2 {
		t.Fatalf("read %d bytes with a window of %d and %+v", len(p.acceptor.read), window, quota)
	}
}

func TestAStalledReaderHoldsOneWindowAndDoesNotExpire(t *testing.T) {
	p := newPair(t)
	p.acceptor.stalled = true
	p.stream(8 << 20)
	p.pass(2*testWindow, true)
	if unread := p.acceptor.UnreadBytes(); unread != initialBytes || p.opener.WaitsOn() != "the far end to read" {
		t.Fatalf("%d bytes are unread, and the writer waits on %q", unread, p.opener.WaitsOn())
	}
	p.acceptor.Consume(initialBytes)
	if p.settle(); p.opener.Room() == 0 {
		t.Fatal("reading made no room")
	}
}

func TestSilenceEndsAChannelAfterTheResumeWindow(t *testing.T) {
	p := newPair(t)
	p.pass(2*testWindow, false)
	p.opener.Write(nil, []byte("sent"))
	p.cut(Broken)
	p.opener.Write(nil, []byte("never sent"))
	if p.pass(testWindow-time.Second, false); p.opener.Phase() != Resuming {
		t.Fatal("the time spent idle counted against the window")
	}
	p.pass(2*time.Second, false)
	for _, s := range []*side{p.opener, p.acceptor} {
		p.wantEnding(s, Expired, "the cable is cut")
		if s.Release(); s.quota.UsedBytes() != 0 {
			t.Errorf("%d bytes stay reserved", s.quota.UsedBytes())
		}
	}
	if reach := p.opener.Ending().ReachBytes; reach != uint64(len("sent")) {
		t.Fatalf("the reach is %d bytes", reach)
	}
}

func TestAFarewellNarrowsTheReachToWhatHadArrived(t *testing.T) {
	for code, want := range map[EndCode]uint64{Closed: 7, Aborted: 14} {
		p := newPair(t)
		p.opener.Write(nil, []byte("arrived"))
		p.deliver(p.opener, p.acceptor)
		p.acceptor.End(code, "")
		p.opener.Write(nil, []byte("crossed"))
		if p.settle(); p.opener.Ending().ReachBytes != want {
			t.Errorf("got %+v, want a reach of %d", p.opener.Ending(), want)
		}
	}
}

func TestOverloadHalvesTheFlight(t *testing.T) {
	p := newPair(t)
	p.acceptor.sent = []compat.Frame{{Kind: compat.Slow}, {Kind: compat.Slow}}
	if p.settle(); p.opener.Room() != initialBytes/2 {
		t.Fatalf("two warnings in one round left room for %d bytes", p.opener.Room())
	}
	p.cut(Shed)
	if at, needed := p.opener.RetryAt(); !needed || at < p.now+minShedDelay {
		t.Fatalf("a shed sender retries at %v", at)
	}
	if p.resume(); p.opener.Room() != initialBytes/4 {
		t.Fatalf("shedding left room for %d bytes", p.opener.Room())
	}
}

func TestAFarEndThatBreaksTheRulesIsToldWhich(t *testing.T) {
	for want, f := range map[string]compat.Frame{
		"sent offset 5 where 0 was due": {Kind: compat.Data, Offset: 5, Payload: []byte("gap")},
		"sent past the limit":           {Kind: compat.Data, Payload: make([]byte, initialBytes+1)},
		"acknowledged offset 1":         {Kind: compat.Data, Ack: 1},
	} {
		p := newPair(t)
		p.opener.sent = []compat.Frame{f}
		p.settle()
		p.wantEnding(p.opener, Aborted, want)
		if len(p.acceptor.read) > 0 {
			t.Errorf("%s: its bytes were delivered", want)
		}
	}
}

func TestAStreamCutShortIsNeverCalledFinished(t *testing.T) {
	p := newPair(t)
	p.acceptor.End(Finished, "")
	p.settle()
	p.wantEnding(p.opener, Aborted, "before the end of its stream")
}

func TestChannelsStayInsideTheirParentQuota(t *testing.T) {
	parent := Quota{LimitBytes: 1 << 20}
	quota := Quota{LimitBytes: 1 << 30, Parent: &parent}
	for range parent.LimitBytes / FloorBytes {
		if _, err := New(Terms{}, true, &quota, nil); err != nil {
			break
		}
	}
	if free := parent.LimitBytes - parent.UsedBytes(); free < 0 || free >= 2*FloorBytes {
		t.Fatalf("channels were refused with %d bytes free", free)
	}
}
