package resilience

import (
	"strings"
	"testing"
	"time"

	"github.com/seamgate/seamgate/e2e/harness"
)

// dialLife outlasts a gateway's wait for the answer to a dial.
const dialLife = 12 * time.Second

// dialRace is two gateways under load, each behind a proxy. When both dial, the
// link that node a makes, through toB, is the one that wins.
type dialRace struct {
	t        *testing.T
	a, b     *harness.Gateway
	toA, toB *harness.Proxy
	load     harness.Load
}

// With no heartbeat, only the rules for a second link can end a dead one.
func newDialRace(t *testing.T) dialRace {
	r := dialRace{t: t}
	cluster := tcpCluster(t, "--heartbeat", "0")
	r.a, r.toA = startProxied(cluster, "a")
	r.b, r.toB = startProxied(cluster, "b")
	cluster.WaitMembers()
	r.load = cluster.Load(gentleLoad...)
	return r
}

// run has both ends dial, and lets the dial in first through. Once that link is
// up it calls between, lets the other dial through, and waits until the logs show
// that the two links have met. On a starved machine the second dial may give up
// before its turn; there was then no race, and it is staged again.
func (r dialRace) run(first, second *harness.Proxy, between func(), met func(logA, logB string) bool) {
	harness.Eventually(r.t, "two links to meet", func() error {
		for _, proxy := range []*harness.Proxy{r.toA, r.toB} {
			proxy.HoldLinks()
		}
		oldA, oldB, began := len(r.a.Log()), len(r.b.Log()), time.Now()
		r.toA.Cut()
		r.toB.Cut()
		harness.Eventually(r.t, "both ends to dial", func() error {
			toA, toB := r.toA.HeldLinks(), r.toB.HeldLinks()
			return unless(toA > 0 && toB > 0, "%d dials of a and %d of b are waiting", toA, toB)
		})
		first.ReleaseLinks()
		harness.Eventually(r.t, "the first link", func() error {
			return unless(linksMade(r.a.Log()[oldA:]) > 0 && linksMade(r.b.Log()[oldB:]) > 0, "it is not up at both ends")
		})
		between()
		second.ReleaseLinks()
		var have bool
		harness.Eventually(r.t, "the second dial to end", func() error {
			have = met(r.a.Log()[oldA:], r.b.Log()[oldB:])
			return unless(have || time.Since(began) > dialLife, "it goes on")
		})
		return unless(have, "the logs do not show it")
	})
}

func linksMade(log string) int { return strings.Count(log, "link is up") }

func bothEndsDiallingAndTheWinnerFailingLater(t *testing.T) {
	r := newDialRace(t)
	r.run(r.toA, r.toB, func() {}, func(logA, logB string) bool { return linksMade(logA) > 1 && linksMade(logB) > 1 })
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
	r := newDialRace(t)
	swallowTheWinner := func() {
		r.toB.HoldLinks()
		r.toB.Swallow()
	}
	r.run(r.toB, r.toA, swallowTheWinner, func(logA, logB string) bool {
		return strings.Contains(logA, "this one did not answer") && strings.Contains(logB, "this one did not answer")
	})
	r.load.Progress()
	r.load.Finish()
}
