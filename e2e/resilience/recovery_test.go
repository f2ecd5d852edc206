package resilience

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
)

const (
	freezeTime = 30 * time.Second
	// gossipMemory is how long memberlist gossips to a dead boot, and a few
	// rounds of probes, after each of which it drops such boots.
	gossipMemory = 34 * time.Second
)

func TestLong_GatewaysRecoverByThemselvesFrom(t *testing.T) {
	t.Parallel()
	sideBySide(t,
		bothEndsDiallingAndTheWinnerFailingLater,
		bothEndsDiallingAndTheWinnerFailingAtOnce,
		aLinkThatSwallowsData,
		unusedLinksThatSwallowData,
		aOneWayPartition,
		aPartitionThatOutlastsGossipsMemory,
		suchAPartitionWithNoSeedAndNoLinkToRedial,
		theFirstNodeRestartingWithNoSeeds,
		aFreezeOfThirtySeconds,
		staleGossipAfterThePresentBootIsLinked,
		staleGossipFirstWithTheAddressOfThePresentBoot,
		staleGossipFirstWithASilentAddress,
		anOutageLongerThanTheResumeWindow,
	)
}

func aLinkThatSwallowsData(t *testing.T) {
	cluster := tcpCluster(t)
	a, toA := startProxied(cluster, "a")
	b, toB := startProxied(cluster, "b")
	cluster.WaitMembers()
	load := cluster.Load(gentleLoad...)

	if toA.Swallow()+toB.Swallow() == 0 {
		t.Fatal("no connection crosses the proxies")
	}
	load.Progress()
	load.Finish()
	harness.Eventually(t, "the heartbeat, and not gossip, to be named as the cause", func() error {
		return harness.Mentions(a.Log()+b.Log(), "nothing arrived in")
	})
}

// There are enough links for them to take turns at the heartbeat.
func unusedLinksThatSwallowData(t *testing.T) {
	const spokes = 9
	cluster := tcpCluster(t)
	hub := cluster.Add("hub")
	proxy := hub.Proxy()
	hub.Start()
	for i := range spokes {
		// The hub alone can notice.
		g := cluster.Add(fmt.Sprint("spoke", i), "--heartbeat", "0")
		g.Build, g.Seeds = g.Build.WithoutRace(), []string{hub.Address()}
		g.Start()
		g.WaitMembers(hub)
		ping(t, g, "hub")
	}

	if swallowing := proxy.Swallow(); swallowing < spokes {
		t.Fatalf("only %d connections cross the proxy", swallowing)
	}
	harness.Eventually(t, "every link to be given up", func() error {
		ended := strings.Count(hub.Log(), "nothing arrived in")
		return unless(ended >= spokes, "%d have been", ended)
	})
	for _, g := range cluster.Gateways[1:] {
		ping(t, hub, g.Node)
	}
}

func aOneWayPartition(t *testing.T) {
	network, cluster := harness.NewNetwork(t), tcpCluster(t)
	cluster.UseKey()
	a, b := startOnHost(cluster, network, "a"), startOnHost(cluster, network, "b")
	startOnHost(cluster, network, "c")
	cluster.WaitMembers()
	load := cluster.Load(gentleLoad...)

	network.Block(a.Host, b.Host)
	for g, peer := range map[*harness.Gateway]string{a: "b", b: "a"} {
		g.WaitStatus("the link to "+peer+" to end", func(s admin.Status) error {
			return unless(len(harness.Links(s, peer)) == 0, "it is up")
		})
	}
	harness.Load{load[2]}.Progress() // node c still reaches both
	network.Heal()

	cluster.WaitMembers()
	load.Progress()
	load.Finish()
	if network.DroppedPackets() == 0 {
		t.Error("the partition dropped nothing")
	}
}

func aPartitionThatOutlastsGossipsMemory(t *testing.T) {
	network, cluster := harness.NewNetwork(t), tcpCluster(t)
	cluster.UseKey()
	a, b := startOnHost(cluster, network, "a"), startOnHost(cluster, network, "b")
	cluster.WaitMembers()
	load := cluster.Load(gentleLoad...)

	partUntilForgotten(network, a, b)
	load.Progress()
	if pause := load.Finish().LongestPause; pause < gossipMemory {
		t.Errorf("no operation waited out the partition: the longest took %v", pause)
	}
}

// Nothing but the search for lost members can merge these halves.
func suchAPartitionWithNoSeedAndNoLinkToRedial(t *testing.T) {
	network, cluster := harness.NewNetwork(t), tcpCluster(t)
	cluster.UseKey()
	seed := startOnHost(cluster, network, "seed")
	a, b := cluster.Add("a"), cluster.Add("b")
	for _, g := range []*harness.Gateway{a, b} {
		g.MoveTo(network.AddHost())
		g.Seeds = []string{seed.Address()}
		g.Start()
	}
	cluster.WaitMembers()
	seed.Stop(syscall.SIGTERM)

	partUntilForgotten(network, a, b)
	ping(t, a, "b")
}

// partUntilForgotten returns once the two are members again.
func partUntilForgotten(network *harness.Network, a, b *harness.Gateway) {
	b.Host.Cut()
	waitState(a, b.Node, admin.Dead)
	waitState(b, a.Node, admin.Dead)
	keepUp(time.Now(), gossipMemory)
	network.Heal()
	a.WaitMembers(b)
	b.WaitMembers(a)
}

func theFirstNodeRestartingWithNoSeeds(t *testing.T) {
	cluster := tcpCluster(t)
	first := cluster.Add("first")
	first.Seeds = []string{}
	first.Start()
	for _, node := range []string{"b", "c"} {
		g := cluster.Add(node)
		g.Seeds = []string{first.Address()}
		g.Start()
	}
	cluster.WaitMembers()
	load := cluster.Load(gentleLoad...)

	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		old := first.Status().Boot
		first.Restart(signal)
		if s := first.Status(); s.Boot == old || len(s.Seeds) > 0 {
			t.Fatalf("want a new boot with no seeds, got %+v", s)
		}
		cluster.WaitMembers()
		load.Progress()
	}
	load.Finish()
}

func aFreezeOfThirtySeconds(t *testing.T) {
	// Node a links to the frozen one over shm, and node c over TCP.
	cluster := harness.NewCluster(t, "--resume-window", "1h")
	a, frozen, c := cluster.Start("a"), cluster.Start("frozen"), cluster.Start("c", "--transports", "tcp")
	cluster.WaitMembers()
	load := cluster.Load(gentleLoad...)
	a.WaitLink(frozen, "shm", 2)
	c.WaitLink(frozen, "tcp", 2)

	frozen.Signal(syscall.SIGSTOP)
	began := time.Now()
	waitState(a, "frozen", admin.Dead)
	waitState(c, "frozen", admin.Dead)
	keepUp(began, freezeTime)
	frozen.Signal(syscall.SIGCONT)

	cluster.WaitMembers()
	load.Progress()
	a.WaitLink(frozen, "shm", 2)
	c.WaitLink(frozen, "tcp", 2)
	if pause := load.Finish().LongestPause; pause < freezeTime/2 {
		t.Errorf("no operation waited for the frozen gateway: the longest took %v", pause)
	}
}
