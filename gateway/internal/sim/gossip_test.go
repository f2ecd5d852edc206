package sim

import (
	"time"

	"github.com/seamgate/seamgate/membership"
)

// view is what one gateway has been told of a boot.
type view struct {
	heard     membership.State // last, from gossip
	adoptedAt time.Duration
	// suspected is set once gossip has called the boot gone, or it has missed a probe.
	suspected bool
}

func (g *gateway) viewOf(boot *gateway) *view {
	if g.views[boot] == nil {
		g.views[boot] = &view{adoptedAt: g.startedAt}
	}
	return g.views[boot]
}

func (c *cluster) gossipDelay() time.Duration {
	if c.slowOdds > 0 && c.oneIn(2) {
		return c.upTo(pick(c, 100*time.Millisecond, time.Second))
	}
	return c.latency()
}

// tell brings news that may be false, or old by the time that it arrives. What is
// still on its way when the network has become sound is corrected.
func (c *cluster) tell(g, of *gateway, state membership.State, delay time.Duration) {
	g.after(delay, func() {
		g.hear(of, state)
		if c.slowOdds == 0 {
			c.correct(g, of)
		}
	})
}

// correct brings the truth, unless g has heard it: gossip does not repeat itself on request.
func (c *cluster) correct(g, of *gateway) {
	g.after(c.gossipDelay(), func() {
		switch believed := g.viewOf(of).heard == membership.Alive; {
		case believed && of.ended:
			g.hear(of, membership.Dead)
		case !believed && !of.ended:
			g.hear(of, membership.Alive)
		}
	})
}

func (g *gateway) hear(of *gateway, state membership.State) {
	if of.address == g.address {
		return // membership keeps these back
	}
	c, v := g.cluster, g.viewOf(of)
	switch alive := state == membership.Alive; {
	case alive && of.ended:
		c.seen.happened[staleGossip]++
	case !alive && !of.ended:
		c.seen.happened[falseDeath]++
	case v.heard == state:
		c.seen.happened[repeatedGossip]++
	}
	v.heard, v.suspected = state, v.suspected || state != membership.Alive
	c.logf("%v hears that %v is %s", g, of, state)
	g.table.Gossip(g.uptime(), membership.Event{Member: of.member, State: state})
}

func (c *cluster) announceStart(g *gateway) {
	for _, other := range c.live {
		c.tell(other, g, membership.Alive, c.gossipDelay())
		c.tell(g, other, membership.Alive, c.gossipDelay())
	}
}

func (c *cluster) announceEnd(g *gateway, silent bool) {
	left := !silent && c.oneIn(2)
	for _, other := range c.live {
		if left {
			c.tell(other, g, membership.Left, c.gossipDelay())
		} else {
			c.tell(other, g, membership.Dead, c.upTo(3*time.Second))
		}
	}
}
