package sim

import (
	"slices"
	"testing"
	"time"

	"github.com/seamgate/seamgate/fabric"
)

const peerSteps = 40

// runPeers is the light world: three to five nodes, whose links carry only pings.
func runPeers(t *testing.T, seed uint64, seen *coverage) *cluster {
	c := newCluster(t, seed, seen)
	c.slowOdds = pick(c, 3, 10, 100)
	names := []string{"a", "b", "c", "d", "e"}[:pick(c, 3, 3, 3, 4, 5)]
	for _, node := range names {
		all := []string{"shm", "rc", "tcp"}
		c.start(node, c.newSite(pick(c, all, all, all, all, all[1:], all[2:], all[:2])...))
	}
	// Races need several faults at one node, in a short time.
	unlucky, pace := pick(c, names...), pick(c, 30*time.Millisecond, 100*time.Millisecond, 400*time.Millisecond)
	for range peerSteps {
		g := pick(c, c.live...)
		if c.oneIn(2) {
			g = c.holder(unlucky)
		}
		if c.oneIn(3) {
			c.peerFault(g)
		} else if other := pick(c, c.live...); other.node != g.node {
			g.do(func() { g.request(other.node) })
			if c.oneIn(3) {
				other.do(func() { other.request(g.node) })
			}
		}
		c.runFor(c.upTo(pace))
	}
	c.heal()
	c.settle()
	if len(c.live) > len(names) {
		for _, g := range slices.Clone(c.live) {
			if first := c.holder(g.node); first != g {
				pick(c, first, g).stop(c.oneIn(2))
			}
		}
		c.settle()
	}
	return c
}

func (c *cluster) peerFault(g *gateway) {
	switch roll := c.intN(20); {
	case roll < 7 && !c.hasYoungBoot(g.node, g):
		c.restart(g, c.oneIn(2))
	case roll < 8 && !c.hasYoungBoot(g.node, nil):
		c.duplicate(g)
	case roll < 10:
		c.freeze(g)
	case roll < 14:
		c.cut(g)
	case roll < 15:
		c.block(pick(c, fabric.Shm, fabric.RC, fabric.TCP, ""))
	default:
		c.misinform(g)
	}
}

func TestLong_OnceFaultsStopEachNodeHasOneBestLinkToTheBootThatLives(t *testing.T) {
	if seen := eachSeed(t, longPeerRuns, func(seed uint64, seen *coverage) { runPeers(t, seed, seen) }); seen != nil {
		seen.require(t, slices.Concat(commonOccurrences, peerOccurrences))
	}
}

func TestASeedOfPeersReplays(t *testing.T) {
	for seed := range uint64(20) {
		if first, second := runPeers(t, seed, newCoverage()), runPeers(t, seed, newCoverage()); first.trace != second.trace {
			t.Fatalf("seed %d ran in two ways", seed)
		}
	}
}
