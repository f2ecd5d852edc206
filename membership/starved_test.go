package membership

import (
	"slices"
	"testing"
	"time"

	"github.com/seamgate/seamgate/internal/testwait"
)

func TestAStallIsAGapBetweenRounds(t *testing.T) {
	w, now := stallWatch{longestGap: time.Second}, time.Now()
	w.restart(now)
	for i, step := range []struct {
		gap  time.Duration
		want bool
	}{{time.Second, false}, {2 * time.Second, true}, {time.Second, true}, {time.Second, false}} {
		now = now.Add(step.gap)
		before := w.stalledWithin(now, 2*time.Second)
		w.round(now)
		if after := w.stalledWithin(now, 2*time.Second); before != step.want || after != step.want {
			t.Errorf("step %d: %t before the round and %t after it", i, before, after)
		}
	}
}

// stall makes the boot believe that it has just stalled.
func (n *node) stall(until time.Time) {
	n.stalls.mu.Lock()
	defer n.stalls.mu.Unlock()
	n.stalls.stalledAt = until
}

// accuse gives the boot another's notice that a member is dead.
func (n *node) accuse(t *testing.T, of *node) {
	t.Helper()
	if err := n.injectDeath(of.name, "another"); err != nil {
		t.Fatal(err)
	}
}

func TestAStarvedBootReportsNoDeathThatIsThenRefuted(t *testing.T) {
	for starved, want := range map[bool][]State{true: {Alive}, false: {Alive, Dead, Alive}} {
		a := boot(t, "a")
		b := boot(t, "b", seededBy(a.port.address))
		converge(t, a, b)
		if starved {
			a.stall(time.Now())
		}
		a.cutOff.Store(b.port.address, true)
		a.accuse(t, b)
		testwait.Until(t, "memberlist takes b for dead", func() bool { return a.isSeeking("b") })
		a.events.awaitDelivery(t.Context())
		if !starved {
			a.await(t, b, Dead)
		}
		before := len(a.history(b))
		a.cutOff.Clear()
		testwait.Until(t, "b is back", func() bool { return len(a.history(b)) > before && a.latest(b).State == Alive })
		if got := slices.Compact(a.states(b)); !slices.Equal(got, want) {
			t.Errorf("starved is %t, and a reported %v", starved, got)
		}
	}
}

func TestABootThatStaysStarvedStillReportsARealDeath(t *testing.T) {
	t.Parallel()
	a := boot(t, "a", detecting)
	b := boot(t, "b", seededBy(a.port.address))
	converge(t, a, b)
	a.stall(time.Now().Add(never))
	b.Stop()
	a.await(t, b, Dead)
}
