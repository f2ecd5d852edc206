package forward

import (
	"errors"
	"net"
	"slices"
	"testing"

	"github.com/seamgate/seamgate/gateway/internal/journal"
	"github.com/seamgate/seamgate/internal/handover"
	"github.com/seamgate/seamgate/internal/testwait"
)

func (p *pair) complete(end **Forwarder, s *succession) {
	next := s.pause()
	p.cut()
	p.commit(end, next)
	p.mend(endless)
}

func (p *pair) waitUntilSettled() {
	busy := func(s *socket) bool { return !s.conn.Idle() }
	testwait.Until(p.t, "every channel is idle", func() bool { return !some(p.near, busy)() && !some(p.far, busy)() })
}

func TestWhatChangesAfterTheAdvanceIsHandedOverAgain(t *testing.T) {
	for _, end := range []func(*pair) **Forwarder{func(p *pair) **Forwarder { return &p.near }, func(p *pair) **Forwarder { return &p.far }} {
		onBothNetworks(t, func(t *testing.T, p *pair) {
			const untouched, asked, answered, halfClosed, closed, late = 0, 1, 2, 3, 4, 5
			var clients, servers [late + 1]stream
			for i := range late {
				clients[i], servers[i] = p.connect()
			}
			p.waitUntilSettled()
			s := beginSuccession(t, *end(p), (*end(p)).cfg)
			s.advance(s.pipe[0].Send)

			say(t, clients[asked], servers[asked], "once")
			say(t, servers[answered], clients[answered], "once")
			for _, conn := range []stream{clients[halfClosed], clients[closed], servers[closed]} {
				sendAll(t, conn, nil)
			}
			for _, conn := range []stream{servers[halfClosed], clients[closed], servers[closed]} {
				wantRest(t, conn, nil)
			}
			testwait.Until(t, "the closed connection is released", func() bool { return s.old.Status().Open == late-1 })
			clients[late], servers[late] = p.connect()

			rest, inPause := s.snapshot, 0
			s.snapshot = func(send func(handover.Message) error) (int, error) {
				return rest(func(m handover.Message) error {
					if head, ok := m.(*handover.Endpoint); ok {
						inPause = head.Sockets
					}
					return send(m)
				})
			}
			p.complete(end(p), s)
			if open := (*end(p)).Status().Open; inPause != 4 || open != 5 {
				t.Errorf("%d of %d sockets were sent in the pause, want 4 of 5", inPause, open)
			}
			for _, i := range []int{untouched, asked, answered, late} {
				sendAll(t, clients[i], []byte("request"))
				wantRest(t, servers[i], []byte("request"))
			}
			for _, i := range []int{untouched, asked, answered, halfClosed, late} {
				sendAll(t, servers[i], []byte("reply"))
				wantRest(t, clients[i], []byte("reply"))
			}
			p.wantIdle()
		})
	}
}

func TestAResetPassesWhileTheSuccessorHasACopy(t *testing.T) {
	p := newPair(t, TCP)
	client, server := p.connect()
	p.waitUntilSettled()
	s := beginSuccession(t, p.near, p.near.cfg)
	s.advance(s.pipe[0].Send)
	reset(t, server)
	wantReset(t, client)
	p.complete(&p.near, s)
	p.wantIdle()
}

func TestAResetPassesWhileThePredecessorHasACopy(t *testing.T) {
	p := newPair(t, TCP)
	client, server := p.connect()
	old := p.near
	defer old.Abandon()
	p.near = successor(t, old, old.cfg)
	t.Cleanup(func() { _ = p.near.Close() })
	p.cut()
	p.near.Commit()()
	p.near.endpoint.Lock()
	p.near.sharedUntil *= 1000 // so that a slow machine changes nothing
	p.near.endpoint.Unlock()
	p.mend(endless)
	reset(t, server)
	wantReset(t, client)
}

func TestASocketMayEndWhileItIsSentInAdvance(t *testing.T) {
	p := newPair(t, TCP)
	client, server := p.connect()
	p.waitUntilSettled()
	s := beginSuccession(t, p.near, p.near.cfg)
	s.advance(func(m handover.Message) error {
		if m.Kind() == handover.KindSockets {
			reset(t, server)
			wantReset(t, client)
			p.wantIdle()
		}
		return s.pipe[0].Send(m)
	})
	p.complete(&p.near, s)
	p.wantIdle()
}

func TestAnAdvanceThatIsTooOldIsTakenBack(t *testing.T) {
	p := newPair(t, TCP)
	client, server := p.connect()
	p.waitUntilSettled()
	s := beginSuccession(t, p.near, p.near.cfg)
	s.advance(s.pipe[0].Send)
	early := s.next.sockets.Front()
	s.old.endpoint.Lock()
	s.old.cfg.ResumeWindow *= 100 // as a reload would; an open channel keeps its own window
	s.old.endpoint.Unlock()
	s.sent.begunAt -= early.conn.Terms().ResumeWindow / 4
	p.complete(&p.near, s)
	if some(p.near, func(s *socket) bool { return s == early })() {
		t.Error("the successor goes on with what it was sent in advance")
	}
	say(t, client, server, "still here")
}

func TestARemovedRouteThatEndsAfterTheAdvanceIsCountedOnce(t *testing.T) {
	p := newPair(t, TCP)
	client, server := p.connect()
	next, err := new(net.ListenConfig).Listen(t.Context(), TCP, "127.0.0.1:0")
	must(t, err)
	defer next.Close()
	reload(t, p.far, func(cfg *Config) { cfg.Exposes[0].Address = next.Addr().String() })
	p.waitUntilSettled()
	s := beginSuccession(t, p.far, p.far.cfg)
	s.advance(s.pipe[0].Send)
	must(t, errors.Join(client.Close(), server.Close()))
	p.wantIdle()
	want := p.far.Status().Exposes
	p.complete(&p.far, s)
	if got := p.far.Status().Exposes; !slices.Equal(got, want) || got[0].Total != 1 {
		t.Errorf("the exposes are %+v, want %+v", got, want)
	}
}

func TestConnectionsAreListedOldestFirstAfterAnAdvance(t *testing.T) {
	p := newPair(t, TCP)
	client, server := p.connect()
	some(p.near, func(s *socket) bool { s.since -= patience; return true })()
	p.connect()
	p.waitUntilSettled()
	oldest := p.near.Connections()[0].ID
	s := beginSuccession(t, p.near, p.near.cfg)
	s.advance(s.pipe[0].Send)
	say(t, client, server, "busy")
	p.complete(&p.near, s)
	if got := p.near.Connections(); got[0].ID != oldest {
		t.Errorf("the connections are %+v, want %d first", got, oldest)
	}
}

func TestABackendsSecondAddressIsJournalledAsOpenJustAfterATakeover(t *testing.T) {
	p := namedPair(t, "127.0.0.2", "127.0.0.1")
	p.far.endpoint.Lock()
	p.far.sharedUntil = p.far.endpoint.Now() + patience
	p.far.endpoint.Unlock()
	p.connect()
	if fate := journalled(t, p.far).Connections[0].Fate; fate != journal.Open {
		t.Errorf("its fate is %d, so a recovery would reset it", fate)
	}
}

func TestStreamsSurviveATakeoverWithNoAdvance(t *testing.T) {
	onBothNetworks(t, func(t *testing.T, p *pair) {
		client, server := p.connect()
		p.complete(&p.near, beginSuccession(t, p.near, p.near.cfg))
		say(t, client, server, "still here")
	})
}
