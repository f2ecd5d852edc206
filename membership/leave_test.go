package membership

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/seamgate/seamgate/internal/testwait"
)

func (n *node) states(of *node) (states []State) {
	for _, event := range n.history(of) {
		states = append(states, event.State)
	}
	return states
}

func TestEveryMemberReportsALeaverAsLeft(t *testing.T) {
	nodes := []*node{boot(t, "seed", gossiping)}
	for i := range 2 * leaveWitnesses {
		nodes = append(nodes, boot(t, fmt.Sprint("n", i), gossiping, seededBy(nodes[0].port.address)))
		converge(t, nodes...)
	}
	leaver, rest := nodes[0], nodes[1:]
	leaver.Leave()
	testwait.Until(t, "memberlist's own notice has reached the witnesses", func() bool {
		probing := slices.DeleteFunc(slices.Clone(rest), func(n *node) bool { return n.list.NumMembers() == len(rest) })
		return len(probing) <= len(rest)-leaveWitnesses
	})
	for _, n := range rest {
		n.await(t, leaver, Left)
		if got := n.states(leaver); !slices.Equal(got, []State{Alive, Left}) {
			t.Errorf("%s reported %v", n.member.Node, got)
		}
	}
}

func TestLeaveDoesNotWaitForASilentMember(t *testing.T) {
	a := boot(t, "a", func(_ *Config, tune *tuning) { tune.farewell, tune.step = 50*time.Millisecond, never })
	b := boot(t, "b", seededBy(a.port.address))
	converge(t, a, b)
	before := b.port.accepted.Load()
	b.port.handover.Lock()
	defer b.port.handover.Unlock()
	a.Leave()
	testwait.Until(t, "the goodbye has reached the silent port", func() bool { return b.port.accepted.Load() > before })
	if got := b.latest(a).State; got != Alive {
		t.Errorf("b was to be silent, but reported %s", got)
	}
}

func TestABootThatFallsSilentIsDead(t *testing.T) {
	a := boot(t, "a", detecting)
	b := boot(t, "b", seededBy(a.port.address))
	converge(t, a, b)
	b.Stop()
	a.await(t, b, Dead)
}

// No failure detector runs here, so only the new boot's notice can end the old.
func TestATakenOverBootLeavesWithoutBeingProbed(t *testing.T) {
	a := boot(t, "a", gossiping)
	b := boot(t, "b", gossiping, seededBy(a.port.address))
	converge(t, a, b)
	old := boot(t, "c", gossiping, seededBy(a.port.address))
	converge(t, a, b, old)
	for range 5 {
		old.Stop()
		next := old.port.boot(t, "c", gossiping, seededBy(a.port.address))
		converge(t, a, b, next)
		for _, n := range []*node{a, b} {
			n.await(t, old, Left)
			if got := n.states(old); !slices.Equal(got, []State{Alive, Left}) || n.isSeeking("c") {
				t.Fatalf("%s reported %v; still seeking: %v", n.member.Node, got, n.isSeeking("c"))
			}
		}
		if got := next.history(old); len(got) > 0 {
			t.Fatalf("the new boot reported the old: %+v", got)
		}
		if noise := next.logs.All(); len(noise) > 0 {
			t.Fatalf("the new boot logged %v", noise)
		}
		old = next
	}
}

func TestARestartAtANewAddressIsAcceptedAtOnce(t *testing.T) {
	a := boot(t, "a")
	old := boot(t, "b", seededBy(a.port.address))
	converge(t, a, old)
	old.Stop()
	converge(t, a, boot(t, "b", seededBy(a.port.address)))
}
