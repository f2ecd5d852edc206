package channel

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"time"
)

// forwarderBytes is the forwarder's part of the default --memory.
const forwarderBytes = 80 << 20

// occupy has a channel hold all that its quota lets it, as behind a stalled reader.
func occupy(c *Channel) {
	for _, r := range []*reservation{&c.send.flight, &c.recv.window} {
		r.fit(maxWindowBytes)
		r.hold(r.sizeBytes)
	}
}

// These are the figures of docs/limits.md.
func TestHowManyChannelsFitAQuota(t *testing.T) {
	count := func(limitBytes int, busy bool) (fitted int) {
		for q := (&Quota{LimitBytes: limitBytes}); ; fitted++ {
			c, err := New(Terms{}, true, q, nil)
			if err != nil {
				return fitted
			}
			if busy {
				occupy(c)
			}
		}
	}
	if got := count(forwarderBytes, false); got != 40960 {
		t.Errorf("%d idle channels fit, want 40960", got)
	}
	if all, one := count(forwarderBytes, true), count(forwarderBytes*3/4, true); all < 20480 || one < 15360 {
		t.Errorf("%d busy channels fit, and %d in three quarters; want at least 20480 and 15360", all, one)
	}
}

func TestIdleChannelsTakeNothingFromAStreamsWindow(t *testing.T) {
	all := &Quota{LimitBytes: forwarderBytes}
	stream, idle := &Quota{LimitBytes: forwarderBytes * 3 / 4, Parent: all}, &Quota{LimitBytes: forwarderBytes * 3 / 4, Parent: all}
	alone := stream.share(FloorBytes)
	for range 20000 {
		c, err := New(Terms{}, true, idle, nil)
		if err != nil || c.recv.window.sizeBytes != initialBytes || c.send.flight.sizeBytes != initialBytes {
			t.Fatalf("got %+v, %v", c, err)
		}
	}
	if beside := stream.share(FloorBytes); beside != alone || alone < 15<<20 {
		t.Errorf("a stream may have %d bytes alone, and %d beside the idle channels", alone, beside)
	}
}

func TestAHundredStalledStreamsLeaveANewcomerItsFirstWindow(t *testing.T) {
	q := &Quota{LimitBytes: forwarderBytes}
	for range 100 {
		c, _ := New(Terms{}, true, q, nil)
		c.recv.window.fit(maxWindowBytes)
		c.recv.window.hold(c.recv.window.sizeBytes)
	}
	if got := q.share(FloorBytes); got < initialBytes {
		t.Errorf("it may have %d bytes", got)
	}
}

func TestAChannelThatFallsQuietGivesItsMemoryBackAndKeepsItsRoom(t *testing.T) {
	for name, trickleBytes := range map[string]int{"idle": 0, "with a heartbeat": 100} {
		p := newPair(t)
		p.stream(8 << 20)
		if sender, receiver := p.opener.quota.UsedBytes(), p.acceptor.quota.UsedBytes(); min(sender, receiver) < 1<<20 {
			t.Fatalf("%s: a busy stream has reserved %d and %d bytes", name, sender, receiver)
		}
		for range 6 {
			p.stream(trickleBytes)
			p.pass(250*time.Millisecond, false)
		}
		for _, s := range []*side{p.opener, p.acceptor} {
			if s.quota.UsedBytes() != 2*FloorBytes || s.Generation() != 1 {
				t.Errorf("%s: %d bytes are charged, on path %d", name, s.quota.UsedBytes(), s.Generation())
			}
		}
		if p.opener.Room() < 1<<20 {
			t.Errorf("%s: there is room for %d bytes", name, p.opener.Room())
		}
	}
}

func TestAWindowThatMemoryCannotCoverIsTakenBackAndNothingIsLost(t *testing.T) {
	p := newPair(t)
	p.stream(8 << 20)
	p.pass(2*time.Second, false)
	p.acceptor.read, p.acceptor.stalled = nil, true
	others := p.acceptor.quota.LimitBytes / 2
	p.acceptor.quota.charge(others)

	content := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	p.opener.Write(nil, content)
	p.opener.CloseWrite()
	if p.settle(); p.opener.Phase() != Resuming || p.acceptor.ReadClosed() {
		t.Fatal("the path was kept")
	}
	if p.resume(); p.opener.Phase() != Flowing || p.acceptor.UnreadBytes() != FloorBytes {
		t.Fatalf("phase %d, with %d bytes unread", p.opener.Phase(), p.acceptor.UnreadBytes())
	}
	p.acceptor.quota.charge(-others)
	p.acceptor.stalled = false
	p.acceptor.Consume(p.acceptor.Take(p.acceptor.Unread(0)))
	if p.settle(); !bytes.Equal(p.acceptor.read, content) || !p.acceptor.ReadClosed() {
		t.Fatalf("%d bytes were read, or not those that were written", len(p.acceptor.read))
	}
}

func TestStalledChannelsStayInsideTheQuotaThoughTheirWindowsExceedIt(t *testing.T) {
	senders, receivers := &Quota{LimitBytes: 4 << 20}, &Quota{LimitBytes: 1 << 20}
	pairs := make([]*pair, 200)
	for i := range pairs {
		pairs[i] = newPairIn(t, senders, receivers)
	}
	var unreadBytes, keptBytes int
	for _, p := range pairs {
		p.acceptor.stalled = true
		if p.stream(1 << 20); !p.opener.HasPath() {
			p.resume()
		}
		if p.opener.Phase() != Flowing || p.acceptor.UnreadBytes() < FloorBytes {
			t.Fatalf("phase %d, with %d bytes unread", p.opener.Phase(), p.acceptor.UnreadBytes())
		}
		unreadBytes, keptBytes = unreadBytes+p.acceptor.UnreadBytes(), keptBytes+p.opener.KeptBytes()
	}
	if unreadBytes > receivers.UsedBytes() || receivers.UsedBytes() > receivers.LimitBytes || keptBytes > senders.UsedBytes() || senders.UsedBytes() > senders.LimitBytes {
		t.Errorf("%d bytes are unread in %+v, and %d kept in %+v", unreadBytes, receivers, keptBytes, senders)
	}
	for _, p := range pairs {
		for _, s := range []*side{p.opener, p.acceptor} {
			s.End(Aborted, "")
			s.Release()
		}
	}
	if *senders != (Quota{LimitBytes: 4 << 20}) || *receivers != (Quota{LimitBytes: 1 << 20}) {
		t.Errorf("%+v and %+v are left", senders, receivers)
	}
}
