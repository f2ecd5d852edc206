package resilience

import (
	"fmt"
	"slices"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
)

const (
	fleetNodes = 50
	fleetSeeds = 3
)

// fleet is a cluster with a key whose nodes share a few seeds, and link over TCP
// as if each had a host of its own. It runs without the race detector.
type fleet struct {
	*harness.Cluster
	t testing.TB
}

func startFleet(t testing.TB, nodes int) fleet {
	f := fleet{tcpCluster(t, "--log-format", "json"), t}
	f.UseKey()
	var seeds []string
	for i := range nodes {
		g := f.Add(fmt.Sprintf("n%02d", i))
		g.Build = g.Build.WithoutRace()
		if i < fleetSeeds {
			seeds = append(seeds, g.Address())
		}
	}
	for _, g := range f.Gateways {
		g.Seeds = seeds
		g.Start()
	}
	f.converge()
	return f
}

// converge waits until every node sees the present boot of every other.
func (f fleet) converge() {
	f.t.Helper()
	boots := map[string]string{}
	for _, g := range f.Gateways {
		boots[g.Node] = g.WaitStatus("an answer", func(admin.Status) error { return nil }).Boot
	}
	for _, g := range f.Gateways {
		g.WaitStatus("the present boots", func(s admin.Status) error {
			for node, boot := range boots {
				if m := harness.Member(s, node); m.Boot != boot || m.State != admin.Alive || m.Problem != "" {
					return fmt.Errorf("the row of boot %s of %s is %+v", boot, node, m)
				}
			}
			return nil
		})
	}
}

func TestLong_FiftyGatewaysConvergeAndRollOneAtATime(t *testing.T) {
	t.Parallel()
	f := startFleet(t, fleetNodes)
	loaded := []*harness.Gateway{f.Gateways[0], f.Gateways[fleetNodes/2], f.Gateways[fleetNodes-1]}
	load := harness.AllPairs(loaded, func(g *harness.Gateway) harness.Build { return g.Build })

	for i, g := range f.Gateways {
		old := g.Status().Boot
		g.Restart([]syscall.Signal{syscall.SIGTERM, syscall.SIGKILL}[i%2])
		// The gate that an operator would use.
		harness.Output(t, g.Command("wait", "--members", fmt.Sprint(fleetNodes), "--timeout", harness.Patience.String()))
		if g.Status().Boot == old {
			t.Fatalf("node %s did not restart", g.Node)
		}
		if slices.Contains(loaded, g) {
			load.Progress()
		}
	}
	f.converge()
	load.Finish()
}
