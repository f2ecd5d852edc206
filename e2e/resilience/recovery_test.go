package resilience

import (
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

func TestGatewaysRecoverByThemselvesFrom(t *testing.T) {
	t.Parallel()
	sideBySide(t,
		bothEndsDiallingAndTheWinnerFailingLater,
		bothEndsDiallingAndTheWinnerFailingAtOnce,
		aLinkThatSwallowsData,
		aOneWayPartition,
		aPartitionThatOutlastsGossipsMemory,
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
	harness.Eventually(t, "the heartbeat to be named as the cause", func() error {
		return harness.Mentions(a.Log()+b.Log(), "nothing arrived in")
	})
	if strings.Contains(a.Log()+b.Log(), "node is gone") {
		t.Error("gossip did not stay healthy")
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

// The only seed is gone, and node idle never has a link to redial, so nothing
// but the search for lost members can bring that one back.
func aPartitionThatOutlastsGossipsMemory(t *testing.T) {
	network, cluster := harness.NewNetwork(t), tcpCluster(t)
	cluster.UseKey()
	seed := startOnHost(cluster, network, "seed")
	for _, node := range []string{"a", "b", "idle"} {
		g := cluster.Add(node)
		g.MoveTo(network.AddHost())
		g.Seeds = []string{seed.Address()}
		g.Start()
	}
	cluster.WaitMembers()
	seed.Stop(syscall.SIGTERM)
	cluster.Gateways = cluster.Gateways[1:]
	a, b, idle := cluster.Gateways[0], cluster.Gateways[1], cluster.Gateways[2]
	load := harness.AllPairs([]*harness.Gateway{a, b}, func(g *harness.Gateway) harness.Build { return g.Build }, gentleLoad...)

	b.Host.Cut()
	idle.Host.Cut()
	for _, g := range cluster.Gateways {
		for _, peer := range cluster.Gateways {
			if peer != g {
				waitState(g, peer.Node, admin.Dead)
			}
		}
	}
	keepUp(time.Now(), gossipMemory)
	network.Heal()

	cluster.WaitMembers()
	load.Progress()
	if pause := load.Finish().LongestPause; pause < gossipMemory {
		t.Errorf("no operation waited out the partition: the longest took %v", pause)
	}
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
