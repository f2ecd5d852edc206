package forward

import (
	"errors"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/internal/handover"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/testwait"
)

func handoverPipe(t *testing.T) (ends [2]handover.Conn) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	must(t, err)
	for i, fd := range fds {
		file := os.NewFile(uintptr(fd), "handover")
		conn, err := net.FileConn(file)
		must(t, errors.Join(err, file.Close()))
		ends[i] = handover.Conn{UnixConn: conn.(*net.UnixConn)}
	}
	return ends
}

// succession is a takeover that has not reached its pause.
type succession struct {
	t         *testing.T
	pipe      [2]handover.Conn
	old, next *Forwarder
	snapshot  handover.Snapshotter
	sent      *advance
}

// successor takes old as far as READY.
func successor(t *testing.T, old *Forwarder, cfg Config) *Forwarder {
	t.Helper()
	s := beginSuccession(t, old, cfg)
	s.advance(s.pipe[0].Send)
	return s.pause()
}

func beginSuccession(t *testing.T, old *Forwarder, cfg Config) *succession {
	t.Helper()
	pipe := handoverPipe(t)
	var listeners []handover.Listener
	for _, l := range old.Listeners() {
		must(t, pipe[0].Send(&l))
		got, err := handover.Expect[*handover.Listener](pipe[1])
		must(t, err)
		listeners = append(listeners, *got)
	}
	next, err := Prepare(cfg, old.endpoint.Instance(), listeners)
	must(t, err)
	return &succession{t, pipe, old, next, old.Snapshot, nil}
}

func (s *succession) advance(send func(handover.Message) error) {
	s.t.Helper()
	restored := make(chan error, 1)
	go func() { restored <- s.next.RestoreAdvance(s.pipe[1]) }()
	var err error
	s.sent, err = s.old.sendQuiet(send)
	s.snapshot = s.sent.sendRest
	must(s.t, err)
	must(s.t, <-restored)
}

func (s *succession) pause() *Forwarder {
	s.t.Helper()
	defer s.pipe[0].Close()
	defer s.pipe[1].Close()
	s.old.Freeze()
	sent := make(chan error, 1)
	go func() { _, err := s.snapshot(s.pipe[0].Send); sent <- err }()
	must(s.t, errors.Join(s.next.Restore(s.pipe[1]), <-sent))
	return s.next
}

// replace takes over each of ends, all at the same moment.
func (p *pair) replace(ends ...**Forwarder) {
	p.t.Helper()
	successors := make([]*Forwarder, len(ends))
	for i, end := range ends {
		successors[i] = successor(p.t, *end, (*end).cfg)
	}
	p.cut()
	for i, end := range ends {
		p.commit(end, successors[i])
	}
	p.mend(endless)
}

func (p *pair) commit(end **Forwarder, next *Forwarder) {
	(*end).Abandon()
	next.Commit()()
	p.t.Cleanup(func() { _ = next.Close() })
	*end = next
}

func TestBusyStreamsSurviveTakeoversAndFailedOnes(t *testing.T) {
	onBothNetworks(t, func(t *testing.T, p *pair) {
		seed := rand.Uint64()
		t.Logf("seed %d", seed)
		random, rounds := rand.New(rand.NewPCG(seed, 0)), 0
		p.exchange(16<<20, func(done <-chan struct{}) {
			switch end := []**Forwarder{&p.near, &p.far}[random.IntN(2)]; random.IntN(3) {
			case 0:
				p.replace(end)
			case 1:
				p.replace(&p.near, &p.far)
			default:
				successor(t, *end, (*end).cfg).Abandon()
				(*end).Thaw()
			}
			rounds++
			// No path is cut here, so a thaw has to mend its own gaps.
			goal := p.wire.budgetBytes.Load() - random.Int64N(512<<10)
			testwait.Until(t, "the streams move on", func() bool {
				select {
				case <-done:
					return true
				default:
					return p.wire.budgetBytes.Load() <= goal || p.near.Status().Open == 0
				}
			})
		})
		if rounds < 2 {
			t.Errorf("only %d takeovers met the streams", rounds)
		}
		p.wantIdle()
	})
}

func TestIdleHalfClosedAndBlockedStreamsSurviveTakeover(t *testing.T) {
	onBothNetworks(t, func(t *testing.T, p *pair) {
		var idle [2 * handover.MaxDescriptors][2]stream
		for i := range idle {
			idle[i][0], idle[i][1] = p.connect()
		}
		halfClient, halfServer := p.connect()
		sendAll(t, halfClient, []byte("request"))
		wantRest(t, halfServer, []byte("request"))
		fullClient, fullServer := p.connect()
		data := noise(1, 16<<20)
		var sender sync.WaitGroup
		sender.Go(func() { sendAll(t, fullClient, data) })
		testwait.Until(t, "a window fills", some(p.far, func(s *socket) bool { return s.blocked }))

		p.replace(&p.near, &p.far)

		for _, ends := range idle {
			say(t, ends[1], ends[0], "still here")
		}
		sendAll(t, halfServer, []byte("reply"))
		wantRest(t, halfClient, []byte("reply"))
		wantRest(t, fullServer, data)
		sender.Wait()
		if got := p.near.Status().Forwards[0].Total; got != uint64(len(idle)+2) {
			t.Errorf("%d connections in all, want %d", got, len(idle)+2)
		}
	})
}

func TestConnectingStreamsSurviveTakeover(t *testing.T) {
	onBothNetworks(t, func(t *testing.T, p *pair) {
		shrinkBacklog(t, p.backend)
		p.dial()
		testwait.Until(t, "the backlog is full", some(p.far, func(s *socket) bool { return s.state == carrying }))
		client := p.dial()
		sendAll(t, client, []byte("early"))
		testwait.Until(t, "a dial waits", some(p.far, func(s *socket) bool { return s.state == dialling && s.attempt == nil }))
		p.replace(&p.near, &p.far)
		p.accept()
		wantRest(t, p.accept(), []byte("early"))
	})
}

func TestTailOfAFinishedChannelSurvivesTakeover(t *testing.T) {
	p := newPair(t, Unix)
	client, server := p.connect()
	must(t, client.CloseWrite())
	var sent []byte
	for chunk := noise(1, 4<<10); !some(p.near, func(s *socket) bool { return s.blocked })(); {
		_, err := server.Write(chunk)
		must(t, err)
		sent = append(sent, chunk...)
		testwait.Until(t, "the chunk arrives", some(p.near, func(s *socket) bool { return s.conn.ReceivedBytes() > uint64(len(sent)) }))
	}
	must(t, server.CloseWrite())
	testwait.Until(t, "the channel finishes first", some(p.near, func(s *socket) bool { return s.state == finishing }))
	p.replace(&p.near)
	wantRest(t, client, sent)
	p.wantIdle()
}

func TestOpenThatAFreezeSwallowedIsAskedForAgain(t *testing.T) {
	p := newPair(t, TCP)
	p.far.Freeze()
	client := p.dial()
	testwait.Until(t, "the open is on the wire", func() bool { return p.wire.budgetBytes.Load() < endless })
	p.far.Thaw()
	say(t, client, p.accept(), "hello")
}

func TestTakeoverChangesListenersAndKeepsTheirConnections(t *testing.T) {
	p := newPair(t, Unix)
	client, server := p.connect()
	oldPath, newPath := p.near.cfg.Forwards[0].Address, freshAddress(t, Unix)
	cfg := p.near.cfg
	cfg.Forwards = []Forward{{Unix, newPath, ident.Target{Service: "db"}}}
	wantOnly := func(present, absent string) {
		t.Helper()
		_, presentErr := os.Stat(present)
		if _, absentErr := os.Stat(absent); presentErr != nil || absentErr == nil {
			t.Fatalf("want %s (%v) and not %s (%v)", present, presentErr, absent, absentErr)
		}
	}
	successor(t, p.near, cfg).Abandon()
	p.near.Thaw()
	wantOnly(oldPath, newPath)

	next := successor(t, p.near, cfg)
	p.cut()
	p.commit(&p.near, next)
	p.mend(endless)
	wantOnly(newPath, oldPath)
	say(t, client, server, "on a listener that is gone")
	p.connect()
}

// Release 0.1.0 keeps none of the newer terms, and a far end needs the opener to ask after it.
func TestASuccessorNamesItselfAsTheOpenerOfChannelsThatDoNot(t *testing.T) {
	p := newPair(t, TCP)
	p.connect()
	next, err := Prepare(baseConfig("a"), p.near.endpoint.Instance(), nil)
	must(t, err)
	defer next.Abandon()
	var record handover.Socket
	some(p.near, func(s *socket) bool { record = s.snapshot(0); return true })()
	record.Socket, record.Channel.Terms.Opener = handover.Describe(noFD), ident.ID{}
	must(t, next.restoreBatch(&handover.Sockets{Sockets: []handover.Socket{record}}, []*route{next.forwardRoute(p.near.cfg.Forwards[0], "")}))
	if !some(next, func(s *socket) bool { return s.conn.Terms().Opener == p.near.endpoint.Instance() })() {
		t.Error("the restored channel has no opener")
	}
}
