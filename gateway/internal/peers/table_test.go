package peers

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/membership"
	"github.com/seamgate/seamgate/negotiate"
)

func newMember(node string) membership.Member {
	return membership.Member{Node: node, Boot: ident.New(), Address: "host-" + node, Release: "0.1.0", WireMin: 1, WireMax: 2, Transports: []string{"tcp"}}
}

func TestALinkWaitsOnlyForADialThatWouldReplaceIt(t *testing.T) {
	for name, test := range map[string]struct {
		node      string
		transport fabric.Transport
		waits     bool
	}{
		"this end's dial wins":   {"c", fabric.TCP, true},
		"the far end's wins":     {"a", fabric.TCP, false},
		"another transport":      {"c", fabric.Shm, false},
		"a node that is unknown": {"d", fabric.TCP, false},
	} {
		table := New(Self{Member: newMember("b")})
		members := map[string]membership.Member{"a": newMember("a"), "c": newMember("c"), "d": newMember("d")}
		for _, node := range []string{"a", "c"} {
			table.Gossip(0, membership.Event{Member: members[node], State: membership.Alive})
			table.Route(0, node)
		}
		claim := table.Claim(0, negotiate.Identity{Node: test.node, Boot: members[test.node].Boot}, test.transport, 0)
		actions, granted := table.Actions(), Action(Verdict{Claim: claim})
		if !slices.Contains(actions, granted) != test.waits {
			t.Errorf("%s: the link waits: %v", name, !test.waits)
		}
		for _, action := range actions {
			if d, ok := action.(Dial); ok {
				table.DialEnded(0, d.ID, errors.New("connection refused"))
			}
		}
		if !slices.Contains(append(actions, table.Actions()...), granted) {
			t.Errorf("%s: the link waits for a dial that has ended", name)
		}
	}
}

func TestOnlyTheLatestGoneNodesAreRemembered(t *testing.T) {
	const extra = 10
	table := New(Self{Member: newMember("a")})
	now := TickInterval
	for i := range maxGoneNodes + extra {
		m := newMember(fmt.Sprint("n", i))
		now++
		table.Gossip(now, membership.Event{Member: m, State: membership.Alive})
		table.Gossip(now, membership.Event{Member: m, State: membership.Left})
	}
	table.Tick(now)
	if known := table.peers; len(known) != maxGoneNodes+1 || known["a"] == nil || known[fmt.Sprint("n", extra-1)] != nil || known[fmt.Sprint("n", extra)] == nil {
		t.Errorf("%d nodes are known, want this one and the last %d to go", len(known), maxGoneNodes)
	}
}

// With no caller and no earlier link, nothing would dial the peer to find out.
func TestNewsOfAPeersReloadClearsItsRefusal(t *testing.T) {
	table, m := New(Self{Member: newMember("a")}), newMember("b")
	hear := func() (problem string) {
		table.Gossip(0, membership.Event{Member: m, State: membership.Alive})
		return table.Nodes()[1].Problem
	}
	m.PeerReleases = ">= 999"
	hear()
	table.Refused(0, &negotiate.Refusal{Peer: negotiate.Identity{Node: "b", Boot: m.Boot}, Authentic: true, Text: "fenced off"})
	before := hear()
	m.PeerReleases = ""
	if after := hear(); before != "fenced off" || after != "" {
		t.Errorf("the problem was %q before the reload and is %q after it", before, after)
	}
}
