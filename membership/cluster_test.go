package membership

import (
	"errors"
	"fmt"
	"net"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/testwait"
)

func TestJoinedClosesAfterTheSeedsMembersAreReported(t *testing.T) {
	a := boot(t, "a")
	b := boot(t, "b", seededBy(a.port.address))
	converge(t, a, b)
	c := boot(t, "c", seededBy(a.port.address))
	c.awaitJoined(t)
	for _, other := range []*node{a, b} {
		if got, want := c.latest(other), (Event{other.member, Alive}); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	if own := c.history(c); len(own) > 0 {
		t.Errorf("c reported itself: %+v", own)
	}
}

func TestANewBootTellsEveryMemberItselfWithoutGossip(t *testing.T) {
	nodes := []*node{boot(t, "seed")}
	for i := range 6 {
		nodes = append(nodes, boot(t, fmt.Sprint("n", i), seededBy(nodes[0].port.address)))
		converge(t, nodes...)
	}
}

func TestTwoBootsOfOneNodeSeeEachOther(t *testing.T) {
	first := boot(t, "a")
	converge(t, first, boot(t, "a", seededBy(first.port.address)))
}

func TestMembersWithNoWireInCommonStillGossip(t *testing.T) {
	a := boot(t, "a")
	converge(t, a, boot(t, "b", seededBy(a.port.address), func(c *Config, _ *tuning) { c.Self.WireMin, c.Self.WireMax = 7, 9 }))
}

func TestGossipRunsOverIPv6(t *testing.T) {
	listener, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		skipUnlessCI(t, "this host has no IPv6 loopback")
	}
	_ = listener.Close()
	a := newPortOn(t, "::1").boot(t, "a", gossiping)
	b := newPortOn(t, "::1").boot(t, "b", gossiping, seededBy(a.port.address))
	converge(t, a, b)
	updateAndAwait(t, b, a, "2.0.0")
}

// updateAndAwait proves that packets flow: only gossip carries an update.
func updateAndAwait(t *testing.T, from, to *node, release string) {
	t.Helper()
	changed := from.member
	changed.Release = release
	if err := from.Update(changed); err != nil {
		t.Fatal(err)
	}
	testwait.Until(t, "the update arrives", func() bool { return reflect.DeepEqual(to.latest(from), Event{changed, Alive}) })
}

func TestTheLongestNamesAndALongPathFitAPacket(t *testing.T) {
	long := func(c *Config, _ *tuning) {
		c.Cluster = strings.Repeat("c", ident.MaxNameBytes)
		c.Self.ShmPath = strings.Repeat("/dir", 110)
		c.Self.KeyFingerprints = []string{"0011223344556677", "8899aabbccddeeff"}
	}
	a := boot(t, strings.Repeat("a", ident.MaxNameBytes), long, gossiping, keyed(key(1)))
	b := boot(t, strings.Repeat("b", ident.MaxNameBytes), long, gossiping, keyed(key(1)), seededBy(a.port.address))
	converge(t, a, b)
	updateAndAwait(t, b, a, "2.0.0")
	b.Leave()
	a.await(t, b, Left)
}

func TestUpdateRefusesWhatCannotBeGossiped(t *testing.T) {
	a := boot(t, "a")
	for want, change := range map[string]func(*Member){
		"cannot change":       func(m *Member) { m.Boot = ident.New() },
		"restart it":          func(m *Member) { m.Address = "127.0.0.1:1" },
		"shorten the release": func(m *Member) { m.Release = strings.Repeat("9", 600) },
	} {
		changed := a.member
		change(&changed)
		wantError(t, a.Update(changed), want)
	}
	a.Leave()
	if err := a.Update(a.member); !errors.Is(err, ErrStopped) {
		t.Errorf("after Leave: %v", err)
	}
}

func TestStartRefusesABadConfig(t *testing.T) {
	p := newPort(t)
	for want, change := range map[string]func(*Config){
		"cluster name":    func(c *Config) { c.Cluster = "" },
		"node name":       func(c *Config) { c.Self.Node = "a/b" },
		"boot id":         func(c *Config) { c.Self.Boot = ident.ID{} },
		"UDP socket":      func(c *Config) { c.Packets = nil },
		"set --advertise": func(c *Config) { c.Self.Address = "[::]:7946" },
		"it needs 32":     func(c *Config) { c.Keys = [][]byte{key(1)[:16]} },
		"backwards":       func(c *Config) { c.Self.WireMin = 3 },
	} {
		config := Config{Self: Member{Node: "a", Boot: ident.New(), Address: p.address}, Cluster: "test", Packets: p.packets}
		change(&config)
		_, err := Start(config)
		wantError(t, err, want)
	}
}

func TestStopGivesTheSocketBack(t *testing.T) {
	a := boot(t, "a", detecting)
	b := boot(t, "b", seededBy(a.port.address))
	converge(t, a, b)
	b.Stop()
	a.Stop()
	if _, err := a.transport.WriteTo([]byte("late"), b.port.address); !errors.Is(err, ErrStopped) {
		t.Errorf("a write after Stop: %v", err)
	}
	// A reader that was left behind would take the first of these.
	sender := must(net.Dial("udp", a.port.address))
	defer sender.Close()
	defer time.AfterFunc(patience, func() { _ = a.port.packets.Close() }).Stop()
	buffer := make([]byte, maxPacketBytes)
	for i := range 20 {
		want := fmt.Sprint("packet ", i)
		must(sender.Write([]byte(want)))
		for got := ""; got != want; {
			n, err := a.port.packets.Read(buffer)
			if err != nil {
				t.Fatal(err)
			}
			got = string(buffer[:n])
		}
	}
}

func TestABlockedOnEventHoldsUpNeitherGossipNorStop(t *testing.T) {
	entered, release := make(chan struct{}, 1), make(chan struct{})
	defer close(release)
	a := boot(t, "a", func(c *Config, _ *tuning) {
		c.OnEvent = func(Event) {
			signal(entered)
			<-release
		}
	})
	b := boot(t, "b", seededBy(a.port.address))
	<-entered
	converge(t, b, boot(t, "c", seededBy(a.port.address)))
	a.Stop()
}

func TestEndingCallsMayComeInAnyOrder(t *testing.T) {
	a := boot(t, "a")
	for range 10 {
		b := boot(t, "b", seededBy(a.port.address))
		var all sync.WaitGroup
		for _, call := range []func(){b.Leave, b.Stop, b.Leave, func() { _ = b.Update(b.member) }, func() { b.SetSeeds(nil) }} {
			all.Go(call)
		}
		all.Wait()
		b.Leave()
		b.awaitJoined(t)
		if err := b.Update(b.member); !errors.Is(err, ErrStopped) {
			t.Fatalf("Update after the end: %v", err)
		}
	}
}
