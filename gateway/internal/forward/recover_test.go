package forward

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"reflect"
	"syscall"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"
	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/fabric/fabrictest"
	"github.com/seamgate/seamgate/gateway/internal/journal"
	"github.com/seamgate/seamgate/gateway/internal/keeper"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/handover"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/rundir"
	"github.com/seamgate/seamgate/internal/testwait"
)

// newKeptPair gives the near forwarder a keeper. It counts descriptors, so its test is not parallel.
func newKeptPair(t *testing.T) *pair {
	dir, before, done := t.TempDir(), fabrictest.Descriptors(t), make(chan error, 1)
	ctx, stop := context.WithCancel(context.Background())
	go func() { done <- keeper.Run(ctx, dir, zap.NewNop()) }()
	t.Cleanup(func() {
		stop()
		must(t, <-done)
		testwait.Until(t, "descriptors are closed", func() bool { return fabrictest.Descriptors(t) <= before })
	})
	testwait.Until(t, "the keeper has its socket", func() bool { return rundir.Bound(rundir.KeeperSocket(dir)) })
	p := newPair(t, TCP, func(near, _ *Config) { near.Dir = dir })
	testwait.Until(t, "the keeper is attached", func() bool { return p.near.Status().Keeper.Attached })
	return p
}

func journalOf(t *testing.T, f *Forwarder) *os.File {
	fd, err := unix.FcntlInt(uintptr(f.journal.FD()), unix.F_DUPFD_CLOEXEC, 0)
	must(t, err)
	file := os.NewFile(uintptr(fd), "journal")
	t.Cleanup(func() { _ = file.Close() })
	return file
}

func journalled(t *testing.T, f *Forwarder) *journal.Contents {
	f.endpoint.Lock()
	defer f.endpoint.Unlock()
	contents, err := journal.Recover(journalOf(t, f))
	must(t, err)
	return contents
}

// leave ends the near forwarder, and returns its journal.
func (p *pair) leave() *os.File {
	file := journalOf(p.t, p.near)
	must(p.t, p.near.Close())
	p.cut()
	return file
}

func (p *pair) restart(cfg Config) {
	p.near = start(p.t, cfg)
	p.mend(endless)
	p.t.Cleanup(p.cut)
}

func TestOpenerJournalsTheAcceptBeforeItUsesItsSocket(t *testing.T) {
	p := newPair(t, TCP)
	client, server := p.dial(), p.accept()
	say(t, server, client, "greeting")
	if _, record, err := parseEntry(&journalled(t, p.near).Connections[0]); err != nil || record.Channel.Terms.Token.IsZero() {
		t.Errorf("the journal has a channel that is not accepted (%v)", err)
	}
}

// The keeper has the socket until the end of the next gateway's first round, which that may not live to see.
func TestSocketThatWasGivenUpStaysSoInTheNextJournal(t *testing.T) {
	p := newKeptPair(t)
	p.connect()
	p.cut()
	some(p.near, func(s *socket) bool { s.entry.SetFate(journal.Closed); return true })()
	p.leave()
	next, err := recoverOrPrepare(p.near.cfg)
	must(t, err)
	defer next.Abandon()
	if got := journalled(t, next); got.Connections[0].Fate != journal.Closed || got.Recoveries != 2 {
		t.Errorf("the next journal has fate %d after %d recoveries, want Closed and 2", got.Connections[0].Fate, got.Recoveries)
	}
}

func TestJournalIsGivenUpOnlyIfRecoveryItselfFails(t *testing.T) {
	for name, c := range map[string]struct {
		survives bool
		before   func(p *pair, cfg *Config)
	}{
		"15 deaths": {true, func(p *pair, _ *Config) { must(p.t, journal.SetRecoveries(p.leave(), 15)) }},
		"16 deaths": {false, func(p *pair, _ *Config) { must(p.t, journal.SetRecoveries(p.leave(), 16)) }},
		"bad settings": {true, func(p *pair, cfg *Config) {
			p.leave()
			bad := *cfg
			bad.Exposes = []Expose{{"db", TCP, "no port"}}
			for range 20 {
				if _, err := Start(bad); err == nil {
					p.t.Fatal("it started")
				}
			}
		}},
		"a panic": {false, func(p *pair, cfg *Config) {
			p.leave()
			core, _ := observer.New(zap.InfoLevel)
			panicked := false
			cfg.Log = zap.New(core, zap.Hooks(func(zapcore.Entry) error {
				if !panicked {
					panicked = true
					panic("in recovery")
				}
				return nil
			}))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newKeptPair(t)
			client, server := p.connect()
			cfg := p.near.cfg
			c.before(p, &cfg)
			if p.restart(cfg); c.survives {
				say(t, client, server, "still here")
			} else {
				wantReset(t, client)
			}
			if p.connect(); journalled(t, p.near).Recoveries != 1 {
				t.Error("a recovery that has finished is still counted")
			}
		})
	}
}

// Three connections have bytes that only the journal holds. One byte of it is changed:
// a place among those that are not zero, since the file is sparse.
func FuzzScribbledJournal(f *testing.F) {
	for place := range uint16(64) {
		f.Add(place*19, uint8(1+place*3))
	}
	f.Fuzz(func(t *testing.T, place uint16, flip uint8) {
		const headerBytes = 512 << 10
		p := newKeptPair(t)
		var clients, servers [3]stream
		for i := range clients {
			clients[i], servers[i] = p.connect()
		}
		p.mend(endless)
		for i := range clients {
			say(t, clients[i], servers[i], "flowing again")
		}
		p.wire.budgetBytes.Store(0)
		for i, client := range clients {
			_, err := client.Write(noise(byte(i), 50))
			must(t, err)
		}
		testwait.Until(t, "all is read", func() bool { return p.near.Status().Forwards[0].SentBytes == 3*(1+13+50) })
		file, data := p.leave(), make([]byte, 2<<20)
		_, err := file.ReadAt(data, 0)
		must(t, err)
		var used []int
		for at, b := range data {
			if b != 0 {
				used = append(used, at)
			}
		}
		at := used[int(place)%len(used)]
		_, err = file.WriteAt([]byte{data[at] ^ flip}, int64(at))
		must(t, err)

		p.restart(p.near.cfg)
		lost := 0
		for i, client := range clients {
			if _, err := client.Write([]byte("!")); err == nil {
				_ = client.CloseWrite() // the read says whether it was reset
			}
			if !some(p.near, func(s *socket) bool { return s.fd != noFD && peerAddress(s.fd).String() == client.LocalAddr().String() })() {
				lost++
				p.far.endpoint.Lock()
				p.far.cutLocked("nobody will resume it", func(s *socket) bool { return s.conn.Terms().Client.String() == client.LocalAddr().String() })
				p.far.endpoint.Unlock()
				got, err := io.ReadAll(servers[i])
				if !errors.Is(err, syscall.ECONNRESET) || !bytes.HasPrefix(noise(byte(i), 50), got) {
					t.Errorf("after damage at %#x, a server reads %x and %v", at, got, err)
				}
				continue
			}
			wantRest(t, servers[i], append(noise(byte(i), 50), '!'))
		}
		if lost > 1 && at >= headerBytes {
			t.Errorf("damage at %#x cost %d connections", at, lost)
		}
	})
}

// Later releases must read this record and these flags: they never change.
func TestJournalRecordIsFrozen(t *testing.T) {
	const golden = "010101020374637003023a310402646205016206023a320701010839010162020264620410060000000000000000000000000000000510070000000000000000000000000000000601030701020a01610b03e0d4030906808080808020"
	f, err := prepare(baseConfig("a"), ident.ID{1}, nil, false)
	must(t, err)
	defer f.Abandon()
	target := ident.Target{Service: "db", Node: "b"}
	want := handover.Route{Exposed: true, Network: TCP, Address: ":1", Target: target, Bound: ":2", ProxyProtocol: true}
	state := channel.State{
		Terms:     channel.Terms{Target: target, Channel: ident.ID{6}, Token: ident.ID{7}, Generation: 3, Kind: channel.Stream, Origin: "a", ResumeWindow: time.Minute},
		Confirmed: true, WriteClosed: true, Acked: 1, Sent: 1, ReadClosed: true,
	}
	must(t, f.restoreSocket(&handover.Socket{Channel: state}, f.restoreHead(&handover.Endpoint{Routes: []handover.Route{want}})[0]))
	s := f.sockets.Front()
	f.clockStart, s.since = time.UnixMilli(1<<40), 0
	s.saveRecord()
	c := journalled(t, f).Connections[0]
	if got := hex.EncodeToString(c.Record); got != golden || c.Flags != 15 || flagEnded != 16 || flagAborted != 32 {
		t.Errorf("%s is written as %s with flags %d", golden, got, c.Flags)
	}
	if route, record, err := parseEntry(&c); err != nil || route != want || !reflect.DeepEqual(record.Channel, state) {
		t.Errorf("it reads as %+v and %+v, %v", route, record.Channel, err)
	}
}
