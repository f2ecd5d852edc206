package forward

import (
	"net/netip"
	"os"
	"testing"

	"github.com/seamgate/seamgate/gateway/internal/descriptors"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/testwait"
)

// fewDescriptors leaves sockets 110.
func fewDescriptors() *descriptors.Account { return &descriptors.Account{FixedLimit: 256} }

func TestWithNoDescriptorToSpareAConnectionWaitsAndIsThenReset(t *testing.T) {
	t.Parallel()
	p := newPair(t, TCP, func(near, _ *Config) { near.Descriptors = fewDescriptors() })
	first, _ := p.connect()
	for range 108 { // the listener has one
		p.connect()
	}
	waiting := p.dial()
	testwait.Until(t, "it waits", func() bool { return p.near.Status().Forwards[0].Failures == 1 })
	reset(t, first)
	say(t, waiting, p.accept(), "served after all")
	p.wantRefusal()
	wantText(t, p.near.Status().Forwards[0].LastError, "node a has no descriptor to spare", "109 connections", "ulimit -n")
}

func TestAnExposedServiceLeavesDescriptorsToAnother(t *testing.T) {
	t.Parallel()
	p := newPair(t, TCP, func(near, far *Config) {
		far.Descriptors = fewDescriptors()
		far.Exposes = append(far.Exposes, Expose{"other", TCP, far.Exposes[0].Address})
		near.Forwards = append(near.Forwards, Forward{TCP, "127.0.0.1:0", ident.Target{Service: "other"}})
	})
	for range 80 { // three quarters of what the two services' checks leave
		p.connect()
	}
	p.wantRefusal()
	wantText(t, p.near.Status().Forwards[0].LastError, "node b has no descriptor to spare for db")
	say(t, p.keep(p.tryDial(1)), p.accept(), "another service")
}

func TestTwoServicesTogetherLeaveMemoryToAThird(t *testing.T) {
	t.Parallel()
	p := newPair(t, TCP, func(near, far *Config) {
		far.MemoryBytes = 2 * channel.FloorBytes * 32
		for _, name := range []string{"second", "third"} {
			far.Exposes = append(far.Exposes, Expose{name, TCP, far.Exposes[0].Address})
			near.Forwards = append(near.Forwards, Forward{TCP, "127.0.0.1:0", ident.Target{Service: name}})
		}
	})
	for index := range 2 {
		for p.far.Status().Exposes[index].Failures == 0 {
			before := p.far.Status().Exposes[index]
			if conn, err := p.tryDial(index); err == nil {
				p.keep(conn, nil)
			}
			testwait.Until(t, "it is admitted or refused", func() bool { return p.far.Status().Exposes[index] != before })
		}
	}
	p.keep(p.tryDial(2))
	testwait.Until(t, "the third is answered", func() bool { x := p.far.Status().Exposes[2]; return x.Total+x.Failures > 0 })
	if got := p.far.Status().Exposes[2]; got.Open != 1 {
		t.Errorf("the third service got %q", got.LastError)
	}
}

// lead has from expose a service whose backend is the first forward of to.
func lead(t *testing.T, from *Forwarder, service string, to *Forwarder) {
	cfg, l := from.cfg, to.listeners[0]
	address := l.bound
	if l.network == Unix {
		address = l.address
	}
	cfg.Exposes = []Expose{{service, l.network, address}}
	change, err := from.Plan(cfg)
	must(t, err)
	change.Commit()
}

func withAWayBack(t *testing.T, network string) func(near, far *Config) {
	return func(near, far *Config) {
		far.Forwards = []Forward{{network, freshAddress(t, network), ident.Target{Service: "back", Node: "a"}}}
		near.Descriptors, far.Descriptors = fewDescriptors(), fewDescriptors()
	}
}

func TestALoopThroughAnotherNodeIsCutAndNamed(t *testing.T) {
	t.Parallel()
	for _, network := range []string{TCP, Unix} {
		p := newPair(t, network, withAWayBack(t, network))
		lead(t, p.far, "db", p.far)
		lead(t, p.near, "back", p.near)
		wantEnd(t, p)
		a, b := p.near.Status().Forwards[0], p.far.Status().Forwards[0]
		wantText(t, a.LastError+b.LastError, "leads back to itself through")
		if a.Total+b.Total != maxHops+1 {
			t.Errorf("it came round %d times", a.Total+b.Total)
		}
	}
}

// Here the gateway that dials a forward is not the one that has it.
func TestALoopThatNoGatewayCanSeeDiesOutAtItsShare(t *testing.T) {
	t.Parallel()
	p := newPair(t, TCP, withAWayBack(t, TCP))
	lead(t, p.far, "db", p.near)
	wantEnd(t, p)
	if got := p.near.Status().Forwards[0]; got.Total > 84 {
		t.Errorf("it took %d descriptors of 110", got.Total)
	}
}

// wantEnd dials a loop, and waits until nothing is left of it.
func wantEnd(t *testing.T, p *pair) {
	t.Helper()
	if conn, err := p.tryDial(0); err == nil {
		if _, err := p.keep(conn, nil).Read(make([]byte, 1)); err == nil || os.IsTimeout(err) {
			t.Fatalf("the connection gave %v", err)
		}
		must(t, conn.Close())
	}
	p.wantIdle()
}

func TestAChainOfForwardsIsNoLoopHoweverOftenItIsUsed(t *testing.T) {
	t.Parallel()
	p := newPair(t, TCP, withAWayBack(t, TCP), func(near, far *Config) {
		near.Exposes = []Expose{{"back", TCP, far.Exposes[0].Address}}
	})
	lead(t, p.far, "db", p.far)
	for range 2 * maxHops {
		p.connect()
	}
}

func TestABackendElsewhereOnTheForwardsPortIsNoLoop(t *testing.T) {
	t.Parallel()
	p := newPair(t, TCP)
	l := p.near.listeners[0]
	p.near.endpoint.Lock()
	l.ownDial = ownDial{netip.AddrPortFrom(netip.MustParseAddr("192.0.2.1"), l.port), maxHops + 1, endless}
	p.near.endpoint.Unlock()
	p.connect()
}
