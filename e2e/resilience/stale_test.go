package resilience

import (
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/membership"
)

// haunt gossips, to one gateway, that an earlier boot of node b is alive at an
// address. No gateway stands behind that news.
func haunt(t *testing.T, told *harness.Gateway, address string) (*membership.Cluster, ident.ID) {
	packets, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.MustParseAddrPort("127.0.0.1:0")))
	noError(t, err)
	t.Cleanup(func() { _ = packets.Close() })
	old := membership.Member{Node: "b", Boot: ident.New(), Address: address, Release: "0.0.1", WireMin: 1, WireMax: 1, Transports: []string{"tcp"}}
	ghost, err := membership.Start(membership.Config{Self: old, Cluster: told.Cluster, Seeds: []string{told.Address()}, Packets: packets})
	noError(t, err)
	t.Cleanup(ghost.Stop)
	return ghost, old.Boot
}

// The news is first that the old boot is alive, at an address where nothing
// answers any more, and then that it has left.
func staleGossipAfterThePresentBootIsLinked(t *testing.T) {
	cluster := tcpCluster(t, "--heartbeat", "0")
	a, b := cluster.Start("a"), cluster.Start("b")
	cluster.WaitMembers()
	load := cluster.Load(gentleLoad...)
	before := len(a.Log())

	silence := harness.NewProxy(t, harness.Address(t))
	silence.HoldLinks()
	ghost, _ := haunt(t, a, silence.Address)
	harness.Eventually(t, "the old boot to be challenged", func() error {
		return unless(silence.HeldLinks() > 0, "nobody has dialled its address")
	})
	load.Progress()
	ghost.Leave()
	load.Progress()

	a.WaitMembers(b)
	load.Finish()
	if log := a.Log()[before:]; strings.Contains(log, "is left") || strings.Contains(log, "node has restarted") {
		t.Errorf("the news of an old boot disturbed the present one:\n%s", log)
	}
}

func staleGossipFirstWithTheAddressOfThePresentBoot(t *testing.T) {
	meetTheOldBootFirst(t, func(b *harness.Gateway) string { return b.Address() })
}

func staleGossipFirstWithASilentAddress(t *testing.T) {
	meetTheOldBootFirst(t, func(*harness.Gateway) string {
		silence := harness.NewProxy(t, harness.Address(t))
		silence.HoldLinks()
		return silence.Address
	})
}

// Node a, still alone, takes the old boot for node b before it meets the present one.
func meetTheOldBootFirst(t *testing.T, oldAddress func(b *harness.Gateway) string) {
	cluster := tcpCluster(t)
	a, b := cluster.Add("a"), cluster.Add("b")
	a.Seeds = []string{}
	a.Start()
	ghost, old := haunt(t, a, oldAddress(b))
	a.WaitStatus("the old boot to pass for node b", func(s admin.Status) error {
		return unless(harness.Member(s, "b").Boot == old.String(), "it does not")
	})
	ghost.Stop()

	b.Start()
	cluster.WaitMembers()
	load := cluster.Load(gentleLoad...)
	a.WaitLink(b, "tcp", 2)
	load.Finish()
}
