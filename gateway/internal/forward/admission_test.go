package forward

import (
	"net"
	"os"
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/testwait"
)

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q does not say %q", got, part)
		}
	}
}

func TestRefusingBackendIsFinalAtOnce(t *testing.T) {
	p := newPair(t, TCP)
	must(t, p.backend.Close())
	p.wantRefusal()
	p.wantIdle()
	wantText(t, p.near.Status().Forwards[0].LastError, "node b", p.backend.Addr().String(), "connection refused")
}

func TestBackendIsFoundByHostName(t *testing.T) {
	p := newPair(t, TCP, func(_, far *Config) {
		far.Exposes[0].Address = strings.Replace(far.Exposes[0].Address, "127.0.0.1", "localhost", 1)
	})
	p.connect()
}

func shrinkBacklog(t *testing.T, ln net.Listener) {
	file, err := ln.(interface{ File() (*os.File, error) }).File()
	must(t, err)
	defer file.Close()
	raw, err := file.SyscallConn()
	must(t, err)
	must(t, raw.Control(func(fd uintptr) { must(t, unix.Listen(int(fd), 0)) }))
}

func (s *socket) waitsForBacklog() bool {
	return s.state == dialling && s.fd == noFD && s.attempt == nil
}

func TestFullUnixBacklogIsWaitedOut(t *testing.T) {
	p := newPair(t, Unix)
	shrinkBacklog(t, p.backend)
	p.dial()
	testwait.Until(t, "the backlog is full", some(p.far, func(s *socket) bool { return s.state == carrying }))
	second := p.dial()
	testwait.Until(t, "a dial waits", some(p.far, func(s *socket) bool { return s.waitsForBacklog() }))
	p.accept()
	say(t, second, p.accept(), "through")
}

func TestSpentQuotaRefusesOneServiceAndNamesTheLimit(t *testing.T) {
	p := newPair(t, TCP, func(near, far *Config) {
		far.MemoryBytes = 8 * channel.FloorBytes
		far.Exposes = append(far.Exposes, Expose{"other", TCP, far.Exposes[0].Address})
		near.Forwards = append(near.Forwards, Forward{TCP, "127.0.0.1:0", ident.Target{Service: "other"}})
	})
	for range 3 {
		p.connect()
	}
	p.wantRefusal()
	wantText(t, p.near.Status().Forwards[0].LastError, "node b", "6144 bytes", "--memory")
	say(t, p.keep(p.tryDial(1)), p.accept(), "another service")
}

func TestUnixListenerReplacesOnlyAStaleSocket(t *testing.T) {
	path := freshAddress(t, Unix)
	cfg := baseConfig("a")
	cfg.SocketMode, cfg.Forwards = 0o660, []Forward{{Unix, path, ident.Target{Service: "db"}}}
	wantRefused := func(text string) {
		t.Helper()
		if _, err := Start(cfg); err == nil || !strings.Contains(err.Error(), text) {
			t.Fatalf("got %v, want %q", err, text)
		}
	}
	must(t, os.WriteFile(path, nil, 0o600))
	wantRefused("not a socket")
	must(t, os.Remove(path))

	other, err := net.ListenUnix(Unix, &net.UnixAddr{Name: path})
	must(t, err)
	wantRefused("another process listens")
	other.SetUnlinkOnClose(false)
	must(t, other.Close())

	f := start(t, cfg)
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o660 {
		t.Errorf("socket file: %v, %v", info, err)
	}
	must(t, f.Close())
	if _, err := os.Stat(path); err == nil {
		t.Error("Close left the socket file")
	}
}

func TestConnectionsWaitOutALackOfDescriptors(t *testing.T) {
	core, logs := observer.New(zap.WarnLevel)
	p := newPair(t, TCP, func(near, _ *Config) { near.Log = zap.New(core) })
	address := p.near.Status().Forwards[0].Address
	var limit unix.Rlimit
	must(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	restore := func() { must(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit)) }
	defer restore()

	p.near.endpoint.Lock()
	conn, dialErr := new(net.Dialer).DialContext(t.Context(), TCP, address)
	err := unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Max: limit.Max})
	p.near.endpoint.Unlock()
	must(t, err)
	client := p.keep(conn, dialErr)

	testwait.Until(t, "accept fails, and the listener rests", func() bool {
		p.near.endpoint.Lock()
		defer p.near.endpoint.Unlock()
		l := p.near.listeners[0]
		return l.route.counts.Failures >= 3 && p.near.poller.watches[l.fd].interest == wantNothing
	})
	restore()
	say(t, client, p.accept(), "served after all")
	wantText(t, p.near.Status().Forwards[0].LastError, "ulimit -n")
	must(t, p.near.Close()) // which writes the queued warnings
	if logs.Len() != 1 {
		t.Errorf("%d warnings, want 1", logs.Len())
	}
}
