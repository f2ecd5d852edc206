package membership

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/seamgate/seamgate/internal/testwait"
)

func screenedBy(screen func(context.Context, string) error) option {
	return func(c *Config, _ *tuning) { c.Screen = screen }
}

func (n *node) awaitSeeds(t *testing.T, want ...SeedStatus) {
	t.Helper()
	testwait.Until(t, fmt.Sprintf("the seeds are %+v", want), func() bool { return slices.Equal(n.Seeds(), want) })
}

func TestASeedIsJoinedWhenItStartsLateAndWhenItRestarts(t *testing.T) {
	p := newPort(t)
	b := boot(t, "b", seededBy(p.address))
	b.awaitJoined(t)
	if status := b.Seeds()[0]; status.Joined || status.Problem == "" {
		t.Fatalf("before the seed runs: %+v", status)
	}
	for range 2 {
		a := p.boot(t, "a")
		converge(t, a, b)
		b.awaitSeeds(t, SeedStatus{Address: p.address, Joined: true})
		a.Leave()
		b.await(t, a, Left)
		b.Forget("a") // leaves it to the seed
		testwait.Until(t, "the seed is missing", func() bool { return !b.Seeds()[0].Joined })
	}
}

func TestASilentSeedDoesNotHoldUpTheOthers(t *testing.T) {
	silent, a := newPort(t), boot(t, "a")
	silent.handover.Lock()
	defer silent.handover.Unlock()
	b := boot(t, "b", seededBy(silent.address, a.port.address))
	converge(t, a, b)
	testwait.Until(t, "the silent seed is tried", func() bool { return silent.accepted.Load() > 0 })
	b.Stop()
	b.awaitJoined(t)
}

func TestASeedThatIsThisBootIsRecognised(t *testing.T) {
	p := newPort(t)
	alias := p.alias(t)
	var screened atomic.Int64
	a := p.boot(t, "a", seededBy(p.address, alias), screenedBy(func(context.Context, string) error {
		screened.Add(1)
		return nil
	}))
	a.awaitJoined(t)
	a.awaitSeeds(t, SeedStatus{Address: p.address, Joined: true}, SeedStatus{Address: alias, Joined: true})
	if screened.Load() != 1 {
		t.Errorf("%d screenings, want one, of the alias", screened.Load())
	}
}

func TestASeedNeedNotBeAtItsAdvertisedAddress(t *testing.T) {
	a := boot(t, "a")
	alias := a.port.alias(t)
	boot(t, "b", seededBy(alias)).awaitSeeds(t, SeedStatus{Address: alias, Joined: true})
}

func TestAHostNameIsResolvedAfreshAndEachAddressJoined(t *testing.T) {
	a := boot(t, "a")
	_, number, _ := net.SplitHostPort(a.port.address)
	// Each of these loopback addresses leads to a cluster of one.
	others := []*node{boot(t, "c"), boot(t, "d")}
	for i, other := range others {
		other.port.accept(t, must(net.Listen("tcp", fmt.Sprintf("127.0.0.%d:%s", i+2, number))))
	}
	var known atomic.Int64
	b := boot(t, "b", seededBy("seeds.test:"+number), func(_ *Config, tune *tuning) {
		tune.resolve = 20 * time.Millisecond
		tune.lookup = func(context.Context, string, string) (ips []netip.Addr, err error) {
			for i := range known.Load() {
				ips = append(ips, netip.MustParseAddr(fmt.Sprint("127.0.0.", i+1)))
			}
			if len(ips) == 0 {
				err = errors.New("no such host")
			}
			return ips, err
		}
	})
	b.awaitSeeds(t, SeedStatus{Address: "seeds.test:" + number, Problem: `cannot resolve "seeds.test": no such host`})
	known.Store(2)
	b.await(t, a, Alive)
	b.await(t, others[0], Alive)
	known.Store(3)
	b.await(t, others[1], Alive)
}

func TestARefusedSeedIsNotJoinedLoggedOnceAndTriedAgain(t *testing.T) {
	a := boot(t, "a")
	var screened atomic.Int64
	var mended atomic.Bool
	b := boot(t, "b", seededBy(a.port.address), screenedBy(func(_ context.Context, address string) error {
		if mended.Load() && address == a.port.address {
			return nil
		}
		return fmt.Errorf("read tcp 127.0.0.1:%d->%s: another key", screened.Add(1), address)
	}))
	testwait.Until(t, "the seed has been refused five times", func() bool { return screened.Load() >= 5 })
	if status := b.Seeds()[0]; status.Joined || !strings.Contains(status.Problem, "another key") {
		t.Errorf("status %+v", status)
	}
	if a.port.accepted.Load() != 0 || b.logs.Len() != 1 {
		t.Errorf("%d connections; logged %v", a.port.accepted.Load(), b.logs.All())
	}
	mended.Store(true)
	b.awaitSeeds(t, SeedStatus{Address: a.port.address, Joined: true})
}

func TestAStrangerNeverBecomesAMemberAndIsToldWhy(t *testing.T) {
	for name, test := range map[string]struct {
		stranger option
		want     string
	}{
		"another cluster": {func(c *Config, _ *tuning) { c.Cluster = "other" }, "same --cluster"},
		"another key":     {keyed(key(2)), "same --key-file"},
		"no key":          {keyed(), "same --key-file"},
	} {
		t.Run(name, func(t *testing.T) {
			a := boot(t, "a", keyed(key(1)))
			b := boot(t, "b", keyed(key(1)), test.stranger, seededBy(a.port.address))
			b.awaitJoined(t)
			if status := b.Seeds()[0]; status.Joined || !strings.Contains(status.Problem, test.want) {
				t.Errorf("status %+v", status)
			}
			testwait.Until(t, "a logs the refusal", func() bool { return a.logs.Len() > 0 })
			if a.list.NumMembers() != 1 || b.list.NumMembers() != 1 {
				t.Error("they joined")
			}
		})
	}
}

func TestSetSeedsReplacesTheSeeds(t *testing.T) {
	a := boot(t, "a")
	asked, dropped := make(chan struct{}), make(chan struct{})
	silent := newPort(t)
	b := boot(t, "b", seededBy(silent.address), screenedBy(func(ctx context.Context, address string) error {
		if address == silent.address {
			close(asked)
			<-ctx.Done()
			close(dropped)
		}
		return ctx.Err()
	}))
	<-asked
	b.SetSeeds([]string{a.port.address, "a:b:c", a.port.address})
	b.awaitSeeds(t, SeedStatus{Address: a.port.address, Joined: true}, SeedStatus{Address: "a:b:c", Problem: `"a:b:c" is not HOST:PORT`})
	b.awaitJoined(t)
	<-dropped
}
