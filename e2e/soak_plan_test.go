package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	soakNodes     = 5
	maxSoakFaults = 3
	// The longest hold outlasts gossip's patience, and is well inside the resume window.
	maxSoakHold = 14 * time.Second
)

type soakKind string

const (
	soakKill        soakKind = "kill"
	soakStop        soakKind = "stop"
	soakStopService soakKind = "stop-service"
	soakTakeover    soakKind = "takeover"
	soakPartition   soakKind = "partition"
	soakOneWay      soakKind = "one-way"
	soakLoss        soakKind = "loss"
	soakRewire      soakKind = "rewire"
)

var soakKinds = []soakKind{soakKill, soakStop, soakStopService, soakTakeover, soakPartition, soakOneWay, soakLoss, soakRewire}

type soakFault struct {
	kind soakKind
	node int
	// other is cut off together with node, or does not hear from it.
	other   int
	percent int
	wire    string
	// hold passes before the next fault, or before the round heals.
	hold time.Duration
}

func soakName(node int) string { return string(rune('a' + node)) }

func (f soakFault) String() string {
	what := soakName(f.node)
	switch f.kind {
	case soakPartition, soakOneWay:
		what += "," + soakName(f.other)
	case soakLoss:
		what = fmt.Sprintf("%d%%", f.percent)
	case soakRewire:
		what += " to " + f.wire
	default:
	}
	return fmt.Sprintf("%s %s for %v", f.kind, what, f.hold)
}

// soakRound is faults that overlap, each on a node of its own, and heal together.
type soakRound []soakFault

func (r soakRound) String() string {
	var parts []string
	for _, f := range r {
		parts = append(parts, f.String())
	}
	return strings.Join(parts, "; ")
}

// soakPlan makes rounds from a seed and nothing else. It deals the kinds from a
// shuffled deck, so that even a short soak meets them all.
type soakPlan struct {
	random *rand.Rand
	deck   []soakKind
	dealt  int
	wires  []string
	// goal is the version that the cluster is being rolled toward, if any.
	goal string
}

func newSoakPlan(seed uint64) *soakPlan {
	return &soakPlan{random: rand.New(rand.NewPCG(seed, 0)), wires: []string{"1-2", "1", "1-2", "1-2", "1"}, goal: "2"}
}

// newSteadySoakPlan stays off wire 1, which has no checksum. Its steps of a roll only restart.
func newSteadySoakPlan(seed uint64) *soakPlan {
	return &soakPlan{random: rand.New(rand.NewPCG(seed, 1)), wires: []string{"1-2", "2", "1-2", "1-2", "2"}}
}

func (p *soakPlan) next() soakRound {
	var round soakRound
	count := 1 + p.random.IntN(maxSoakFaults)
	for free := p.random.Perm(soakNodes); len(round) < count; {
		f := soakFault{kind: p.deal(), node: free[0], hold: p.hold()}
		switch f.kind {
		case soakPartition, soakOneWay:
			f.other = (f.node + 1 + p.random.IntN(soakNodes-1)) % soakNodes
		case soakLoss:
			f.percent = 1 + p.random.IntN(25)
		case soakRewire:
			p.rewire(&f, free)
			// A later takeover's preflight could see the old range, and rightly refuse.
			count = 0
		default:
		}
		free = slices.DeleteFunc(free, func(node int) bool { return node == f.node })
		round = append(round, f)
	}
	return round
}

func (p *soakPlan) deal() soakKind {
	at := p.dealt % len(soakKinds)
	if at == 0 {
		p.deck = slices.Clone(soakKinds)
		p.random.Shuffle(len(p.deck), func(i, j int) { p.deck[i], p.deck[j] = p.deck[j], p.deck[i] })
	}
	p.dealt++
	return p.deck[at]
}

func (p *soakPlan) hold() time.Duration {
	limit := time.Second
	if p.random.IntN(6) == 0 {
		limit = maxSoakHold
	}
	return time.Duration(p.random.Int64N(int64(limit))).Truncate(time.Millisecond)
}

// rewire takes the next step of a roll, in which every pair shares a version
// throughout. If no free node has a step to take, one restarts as it is.
func (p *soakPlan) rewire(f *soakFault, free []int) {
	if p.goal == "" {
		f.wire = p.wires[f.node]
		return
	}
	start := map[string]string{"1": "2", "2": "1"}[p.goal]
	from, to := "1-2", p.goal
	if slices.Contains(p.wires, start) {
		from, to = start, "1-2"
	}
	if i := slices.IndexFunc(free, func(node int) bool { return p.wires[node] == from }); i >= 0 {
		f.node, p.wires[free[i]] = free[i], to
	}
	f.wire = p.wires[f.node]
	if !slices.ContainsFunc(p.wires, func(wire string) bool { return wire != p.goal }) {
		p.goal = start
	}
}

func TestASoakScheduleFollowsFromItsSeedAndRollsBothWays(t *testing.T) {
	plan, again := newSoakPlan(1), newSoakPlan(1)
	turns := 0
	for range 500 {
		goal := plan.goal
		if first, second := plan.next(), again.next(); !slices.Equal(first, second) {
			t.Fatalf("one seed gave %v and %v", first, second)
		}
		if slices.Contains(plan.wires, "1") && slices.Contains(plan.wires, "2") {
			t.Fatalf("two of the ranges %q share no version", plan.wires)
		}
		if plan.goal != goal {
			turns++
		}
	}
	if turns < 2 {
		t.Fatalf("the roll turned %d times", turns)
	}
}
