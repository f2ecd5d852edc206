package forward

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/testwait"
)

func plan(f *Forwarder, edit func(*Config)) (*Change, error) {
	cfg := f.cfg
	cfg.Forwards, cfg.Exposes = slices.Clone(cfg.Forwards), slices.Clone(cfg.Exposes)
	edit(&cfg)
	return f.Plan(cfg)
}

func reload(t *testing.T, f *Forwarder, edit func(*Config)) {
	t.Helper()
	change, err := plan(f, edit)
	must(t, err)
	change.Commit()
}

func everything(*Connection) bool { return true }

func TestConnectionsOfARemovedRouteStayVisibleUntilTheyEnd(t *testing.T) {
	onBothNetworks(t, func(t *testing.T, p *pair) {
		client, server := p.connect()
		say(t, client, server, "more")
		l, before := p.near.listeners[0], p.near.Connections()[0]
		reload(t, p.near, func(cfg *Config) { cfg.Forwards = nil })
		reload(t, p.far, func(cfg *Config) { cfg.Exposes = nil })
		if conn, err := new(net.Dialer).DialContext(t.Context(), l.network, strings.TrimPrefix(l.bound, "unix:")); err == nil {
			_ = conn.Close()
			t.Error("the listener is still open")
		}
		p.replace(&p.near, &p.far)
		say(t, server, client, "on")

		forwards, exposes := p.near.Status().Forwards, p.far.Status().Exposes
		if want := (ForwardStatus{l.bound, "db@b", true, Counts{Open: 1, Total: 1, SentBytes: 5, ReceivedBytes: 3}}); !slices.Equal(forwards, []ForwardStatus{want}) {
			t.Errorf("the forwards are %+v, want %+v", forwards, want)
		}
		if len(exposes) != 1 || !exposes[0].Removed || exposes[0].Counts != (Counts{Open: 1, Total: 1, SentBytes: 3, ReceivedBytes: 5}) {
			t.Errorf("the exposes are %+v", exposes)
		}
		c := p.near.Connections()[0]
		if c.ID != before.ID || !c.Removed || c.Node != "b" || c.SentBytes != 5 || c.ReceivedBytes != 3 || c.Client != before.Client {
			t.Errorf("the connection was %+v, and is %+v", before, c)
		}
		must(t, errors.Join(client.Close(), server.Close()))
		p.wantIdle()
		if s := p.near.Status(); len(s.Forwards)+len(p.far.Status().Exposes)+len(p.near.quotas) > 0 {
			t.Errorf("a route is left over: %+v", s)
		}
	})
}

func TestAnAgeSurvivesATakeover(t *testing.T) {
	p := newPair(t, TCP)
	p.connect()
	some(p.near, func(s *socket) bool { s.since -= patience; return true })()
	p.replace(&p.near)
	if age := p.near.Connections()[0].Age; age < patience {
		t.Errorf("the age is %v", age)
	}
}

func TestAChangedRouteTakesOnlyNewConnectionsAndNoTotalFalls(t *testing.T) {
	p := newPair(t, TCP)
	oldClient, oldServer := p.connect()
	next, err := new(net.ListenConfig).Listen(t.Context(), TCP, "127.0.0.1:0")
	must(t, err)
	defer next.Close()
	p.backend = next
	bound := p.near.Status().Forwards[0].Address
	reload(t, p.far, func(cfg *Config) { cfg.Exposes[0].Address = next.Addr().String() })
	reload(t, p.near, func(cfg *Config) { cfg.Forwards[0].Target.Node = "c,b" })
	p.connect()
	say(t, oldClient, oldServer, "old")
	if all := p.near.Status().Forwards; len(all) != 2 || all[0].Address != bound || all[0].Target != "db@c,b" || all[1].Target != "db@b" || all[1].Open != 1 {
		t.Errorf("the forwards are %+v", all)
	}
	reload(t, p.near, func(cfg *Config) { cfg.Forwards[0].Target.Node = "b" })
	if all := p.near.Status().Forwards; len(all) != 2 || all[0].Removed || all[0].SentBytes != 4 {
		t.Errorf("after going back the forwards are %+v", all)
	}

	must(t, errors.Join(oldClient.Close(), oldServer.Close()))
	testwait.Until(t, "the old backend is forgotten", func() bool { return len(p.far.Status().Exposes) == 1 })
	if got, want := p.far.Status().Exposes[0].Counts, (Counts{Open: 1, Total: 2, SentBytes: 2, ReceivedBytes: 5}); got != want {
		t.Errorf("the counts are %+v, want %+v", got, want)
	}
}

func TestAReloadThatCannotBindLeavesNoTrace(t *testing.T) {
	p := newPair(t, TCP)
	path, own := freshAddress(t, Unix), p.near.Status().Forwards[0].Address
	for busy, remedy := range map[string]string{p.backend.Addr().String(): "stop what listens there", own: "remove that in one reload"} {
		_, err := plan(p.near, func(cfg *Config) {
			cfg.Forwards = []Forward{{Unix, path, ident.Target{Service: "x"}}, {TCP, busy, ident.Target{Service: "y"}}}
		})
		if !errors.Is(err, syscall.EADDRINUSE) || !strings.Contains(err.Error(), remedy) {
			t.Errorf("the reload gave %v, want %q", err, remedy)
		}
		if _, err := os.Lstat(path); err == nil {
			t.Error("the first listener's file is left")
		}
		p.connect()
	}
}

func TestAListenerIsNotClosedUnderItsAccept(t *testing.T) {
	p := newPair(t, TCP)
	accepting, proceed, outcome := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	p.near.endpoint.Lock()
	p.near.calls.accept = func(listener int) (int, netip.AddrPort, error) {
		if len(outcome) > 0 {
			return noFD, netip.AddrPort{}, syscall.EAGAIN
		}
		close(accepting)
		<-proceed
		fd, from, err := acceptOne(listener)
		outcome <- err
		return fd, from, err
	}
	p.near.endpoint.Unlock()
	client := p.dial()
	<-accepting
	change, err := plan(p.near, func(cfg *Config) { cfg.Forwards = nil })
	must(t, err)
	committed := make(chan struct{})
	go func() { change.Commit(); close(committed) }()
	testwait.Until(t, "the forward is gone", func() bool { return len(p.near.Status().Forwards) == 0 })
	close(proceed)
	<-committed
	wantReset(t, client)
	must(t, <-outcome)
	p.wantIdle()
}

func TestACutResetsBothEndsAndNoOtherConnection(t *testing.T) {
	p := newPair(t, TCP)
	otherClient, otherServer := p.connect()
	for _, f := range []*Forwarder{p.near, p.far} {
		client, server := p.connect()
		cut, err := f.Cut(func(c *Connection) bool { return c.Client.String() == client.LocalAddr().String() })
		if err != nil || len(cut) != 1 {
			t.Fatalf("the cut gave %+v and %v", cut, err)
		}
		wantReset(t, client)
		wantReset(t, server)
	}
	say(t, otherClient, otherServer, "still here")
}

func TestACutWithNoPathReachesTheFarEndLater(t *testing.T) {
	for _, near := range []bool{true, false} {
		p := newPair(t, TCP)
		here, there := p.connect()
		f := p.near
		if !near {
			f, here, there = p.far, there, here
		}
		p.cut()
		_, err := f.Cut(everything)
		must(t, err)
		wantReset(t, here)
		if left := f.Connections(); len(left) > 0 && left[0].Phase != channel.Ended {
			t.Errorf("it is still listed as %+v", left)
		}
		p.mend(endless)
		wantReset(t, there)
		p.wantIdle()
	}
}

func TestACutThatATakeoverOvertakesSaysSo(t *testing.T) {
	p := newPair(t, TCP)
	client, server := p.connect()
	old, next := p.near, successor(t, p.near, p.near.cfg)
	outcome := make(chan error)
	go func() { _, err := old.Cut(everything); outcome <- err }()
	p.cut()
	p.commit(&p.near, next)
	p.mend(endless)
	if err := <-outcome; err == nil {
		t.Error("the old process claims to have cut")
	}
	say(t, client, server, "still here")
}
