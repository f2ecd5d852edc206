package e2e

import (
	"fmt"
	"slices"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
)

var rollNodes = []string{"a", "b", "c", "d", "e"}

// rollLoad keeps twenty pairs of nodes from filling two cores under the race detector.
var rollLoad = []string{"-rest", "80ms"}

// A rollKind is the transport of a roll's links, and how it stops a gateway.
type rollKind struct {
	transport string
	signal    syscall.Signal
}

// Each half has both transports and both signals. Together they have every pair.
var (
	mainRolls  = []rollKind{{"tcp", syscall.SIGKILL}, {"shm", syscall.SIGTERM}}
	otherRolls = []rollKind{{"tcp", syscall.SIGTERM}, {"shm", syscall.SIGKILL}}
)

func TestFiveNodesRollToWire2AndBackWithoutAFailedCall(t *testing.T) {
	t.Parallel()
	rollToWire2AndBack(t, mainRolls)
}

func TestLong_FiveNodesRollToWire2AndBackWithoutAFailedCall(t *testing.T) {
	t.Parallel()
	rollToWire2AndBack(t, otherRolls)
}

func rollToWire2AndBack(t *testing.T, kinds []rollKind) {
	type stage struct {
		flag string
		want admin.WireRange
	}
	one := stage{"1", admin.WireRange{Min: 1, Max: 1}}
	both := stage{"1-2", admin.WireRange{Min: 1, Max: 2}}
	two := stage{"2", admin.WireRange{Min: 2, Max: 2}}
	flags := func(s stage) []string { return []string{"--wire", s.flag, "--local-wire", s.flag} }

	eachRoll(t, kinds, func(t *testing.T, r *roll) {
		for _, node := range rollNodes {
			r.cluster.Start(node, flags(one)...)
		}
		r.begin(r.cluster.Load(rollLoad...))
		for _, next := range []stage{both, two, both, one} {
			for _, g := range r.cluster.Gateways {
				g.Flags = flags(next)
				status := r.restart(g)
				if status.Wire != next.want || len(status.Clients) != 1 || status.Clients[0].Wire != next.want.Max {
					t.Fatalf("with %q, %s offers %+v and has the clients %+v", g.Flags, g.Node, status.Wire, status.Clients)
				}
			}
		}
		r.load.Finish()
		// On the way up and again on the way down, while two to four nodes have wire 2.
		if r.mixedSteps != 6 {
			t.Errorf("a node had links of two wire versions at once after %d steps, want 6", r.mixedSteps)
		}
	})
}

// A roll restarts the gateways of a cluster under load, one at a time.
type roll struct {
	t       *testing.T
	cluster *harness.Cluster
	rollKind
	load harness.Load
	// mixedSteps counts the steps after which one status showed two wire versions.
	mixedSteps int
}

func eachRoll(t *testing.T, kinds []rollKind, test func(*testing.T, *roll)) {
	for _, kind := range kinds {
		t.Run(kind.transport+"/"+unix.SignalName(kind.signal), func(t *testing.T) {
			t.Parallel()
			test(t, &roll{t: t, cluster: clusterOver(t, kind.transport), rollKind: kind})
		})
	}
}

func (r *roll) begin(load harness.Load) {
	r.t.Helper()
	r.load = load
	r.checkLinks()
}

// restart returns the new boot's status, once all traffic flows again.
func (r *roll) restart(g *harness.Gateway) admin.Status {
	r.t.Helper()
	before := g.Status().Boot
	g.Restart(r.signal)
	r.load.Progress()
	r.checkLinks()
	status := g.Status()
	if status.Boot == before {
		r.t.Fatalf("%s is still boot %s after its restart", g.Node, before)
	}
	return status
}

// checkLinks wants every pair linked, boot to present boot, over the roll's
// transport and the highest wire version that both offer.
func (r *roll) checkLinks() {
	r.t.Helper()
	var peers []admin.Status
	for _, g := range r.cluster.Gateways {
		peers = append(peers, g.Status())
	}
	mixed := false
	for _, g := range r.cluster.Gateways {
		status := g.WaitStatus("one link to each peer", func(s admin.Status) error {
			for _, peer := range peers {
				wire, links := min(s.Wire.Max, peer.Wire.Max), harness.Links(s, peer.Node)
				if peer.Node != s.Node && (len(links) != 1 || links[0].Boot != peer.Boot || links[0].Transport != r.transport || links[0].Wire != wire) {
					return fmt.Errorf("want %s and wire %d to boot %s of %s, have %+v", r.transport, wire, peer.Boot, peer.Node, links)
				}
			}
			return nil
		})
		mixed = mixed || slices.ContainsFunc(status.Links, func(l admin.Link) bool { return l.Wire != status.Links[0].Wire })
	}
	if mixed {
		r.mixedSteps++
	}
}
