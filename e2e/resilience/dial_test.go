package resilience

import (
	"strings"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
)

// dialRace is two gateways under load, whose dials of each other both wait in a
// proxy. The link that node a dials, through toB, is the one that wins.
type dialRace struct {
	a, b     *harness.Gateway
	toA, toB *harness.Proxy
	load     harness.Load
}

// With no heartbeat, only the rules for a second link can end a dead one.
func startDialRace(t *testing.T) dialRace {
	var r dialRace
	cluster := tcpCluster(t, "--heartbeat", "0")
	r.a, r.toA = startProxied(cluster, "a")
	r.b, r.toB = startProxied(cluster, "b")
	cluster.WaitMembers()
	r.load = cluster.Load(gentleLoad...)

	r.toA.HoldLinks()
	r.toB.HoldLinks()
	r.toA.Cut()
	r.toB.Cut()
	harness.Eventually(t, "both ends to dial", func() error {
		toA, toB := r.toA.HeldLinks(), r.toB.HeldLinks()
		return unless(toA > 0 && toB > 0, "%d dials of a and %d of b are waiting", toA, toB)
	})
	return r
}

func bothEndsDiallingAndTheWinnerFailingLater(t *testing.T) {
	r := startDialRace(t)
	ups := strings.Count(r.b.Log(), "link is up")
	r.toA.ReleaseLinks()
	r.load.Progress()
	r.toB.ReleaseLinks()
	harness.Eventually(t, "the winner to replace the loser", func() error {
		return unless(strings.Count(r.b.Log(), "link is up") >= ups+2, "node b has not had both links")
	})
	r.load.Progress()

	// The winner's dialler cannot dial again, so the loser has to.
	r.toB.HoldLinks()
	if r.toB.Cut() == 0 {
		t.Fatal("the link that node a dialled did not win")
	}
	r.load.Progress()
	r.load.Finish()
}

func bothEndsDiallingAndTheWinnerFailingAtOnce(t *testing.T) {
	r := startDialRace(t)
	r.toB.ReleaseLinks()
	r.load.Progress()
	r.toB.HoldLinks()
	if r.toB.Swallow() == 0 {
		t.Fatal("the link that node a dialled is not up")
	}
	r.toA.ReleaseLinks()
	r.load.Progress()
	r.load.Finish()
	harness.Eventually(t, "the winner to be named as silent", func() error {
		return harness.Mentions(r.a.Log()+r.b.Log(), "this one did not answer")
	})
}
