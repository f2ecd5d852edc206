package resilience

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/seamgate/seamgate/e2e/harness"
)

const (
	// settleTime lets the gossip about the start die down.
	settleTime = 5 * time.Second
	idleTime   = 30 * time.Second
	// timedRestarts nodes are restarted in each round.
	timedRestarts = 5
)

// BenchmarkFleetIdle reports the mean CPU and the largest memory of gateways
// that carry nothing: with no link, and with one to every other node.
func BenchmarkFleetIdle(b *testing.B) {
	eachFleet(b, func(b *testing.B, f fleet) {
		for b.Loop() {
			f.reportIdle(b, "unlinked")
			f.linkAll()
			f.reportIdle(b, "linked")
		}
	})
}

// BenchmarkFleetRestart kills a node, and times how long after the launch of its
// new process the last of the other nodes logs the new boot.
func BenchmarkFleetRestart(b *testing.B) {
	eachFleet(b, func(b *testing.B, f fleet) {
		var took []time.Duration
		for b.Loop() {
			for _, g := range f.Gateways[len(f.Gateways)-timedRestarts:] {
				time.Sleep(settleTime / timedRestarts)
				took = append(took, f.timeRestart(g))
			}
		}
		slices.Sort(took)
		b.ReportMetric(took[len(took)/2].Seconds()*1e3, "noticed-p50-ms")
		b.ReportMetric(took[len(took)-1].Seconds()*1e3, "noticed-max-ms")
	})
}

func eachFleet(b *testing.B, measure func(*testing.B, fleet)) {
	for _, nodes := range []int{5, fleetNodes} {
		b.Run(fmt.Sprintf("%d nodes", nodes), func(b *testing.B) {
			measure(b, startFleet(b, nodes))
			b.ReportMetric(0, "ns/op")
		})
	}
}

func (f fleet) reportIdle(b *testing.B, name string) {
	cpuTime := func() (total time.Duration) {
		for _, g := range f.Gateways {
			total += g.CPUTime()
		}
		return total
	}
	time.Sleep(settleTime)
	start, before := time.Now(), cpuTime()
	time.Sleep(idleTime)
	share := (cpuTime() - before).Seconds() / time.Since(start).Seconds() / float64(len(f.Gateways))
	var largestBytes int64
	for _, g := range f.Gateways {
		largestBytes = max(largestBytes, g.ResidentBytes())
	}
	b.ReportMetric(100*share, name+"-core-%")
	b.ReportMetric(mebibytes(largestBytes), name+"-MiB")
}

func (f fleet) linkAll() {
	for i, g := range f.Gateways {
		for _, peer := range f.Gateways[:i] {
			ping(f.t, g, peer.Node)
		}
	}
}

// timeRestart goes by the gateways' logs, since asking fifty of them for their
// status would take longer than what is measured.
func (f fleet) timeRestart(restarted *harness.Gateway) time.Duration {
	restarted.Stop(syscall.SIGKILL)
	start := time.Now()
	restarted.Launch()
	time.Sleep(time.Second)
	f.converge()
	boot := restarted.Status().Boot
	var slowest time.Duration
	for _, g := range f.Gateways {
		if g != restarted {
			slowest = max(slowest, f.loggedAt(g, boot).Sub(start))
		}
	}
	return slowest
}

func (f fleet) loggedAt(g *harness.Gateway, boot string) time.Time {
	for line := range strings.Lines(g.Log()) {
		var entry struct {
			Time string `json:"ts"`
			Boot string `json:"boot"`
		}
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Boot != "" && strings.HasPrefix(boot, entry.Boot) {
			at, err := time.Parse("2006-01-02T15:04:05.000Z0700", entry.Time)
			noError(f.t, err)
			return at
		}
	}
	f.t.Fatalf("node %s has not logged boot %s", g.Node, boot)
	return time.Time{}
}
