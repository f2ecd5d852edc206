package sim

import (
	"slices"
	"time"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/membership"
)

// restart replaces a gateway with a new boot, which may be told what the old one knew.
func (c *cluster) restart(old *gateway, moved bool) *gateway {
	at, silent := old.site, c.oneIn(3)
	if silent {
		c.seen.happened[silentRestart]++
	}
	if moved {
		c.seen.happened[restartElsewhere]++
		at = c.newSite(old.transports...)
	} else {
		c.seen.happened[restartInPlace]++
	}
	old.stop(silent)
	g := c.start(old.node, at)
	if !moved && !silent && c.oneIn(4) {
		c.seen.happened[inheritance]++
		for _, n := range old.table.Nodes() {
			if n.Node != g.node {
				g.table.Inherit(n.Member, n.State, n.Active != 0)
				g.viewOf(c.bootOf(n.Boot)).suspected = n.State != membership.Alive
			}
		}
	}
	return g
}

// duplicate starts a second gateway under a name that is taken.
func (c *cluster) duplicate(of *gateway) {
	c.seen.happened[duplicateName]++
	c.start(of.node, c.newSite(of.transports...))
}

// hasYoungBoot reports whether a duplicate that started now would be as old as
// another. Ages are compared across a round trip, so such boots have no order.
func (c *cluster) hasYoungBoot(node string, except *gateway) bool {
	return slices.ContainsFunc(c.live, func(g *gateway) bool { return g != except && g.node == node && g.uptime() < 20*time.Millisecond })
}

func (c *cluster) freeze(g *gateway) {
	c.seen.happened[frozenGateway]++
	c.logf("%v freezes", g)
	g.frozen = true
	c.after(c.upTo(pick(c, time.Second, time.Second, 6*time.Second)), g.thaw)
}

// cut breaks one of a gateway's connections. Both ends may be told, or one, or neither.
func (c *cluster) cut(g *gateway) {
	if len(g.sides) == 0 {
		return
	}
	s := pick(c, g.sides...)
	c.logf("%v: link %d or dial %d is cut", g, s.link, s.dial)
	if c.oneIn(2) {
		c.seen.happened[silentCut]++
		if s.silence(); c.oneIn(2) {
			return
		}
	}
	c.seen.happened[cutLink]++
	g.do(func() { s.close(errCut) })
}

// block takes a transport away, and gives back the one that was blocked.
func (c *cluster) block(transport fabric.Transport) {
	c.blocked = transport
	for _, g := range c.live {
		for _, s := range slices.Clone(g.sides) {
			if s.transport == transport {
				c.seen.happened[blockedTransport]++
				g.do(func() { s.close(errCut) })
			}
		}
	}
}

// misinform tells a gateway anything of any boot that ever ran.
func (c *cluster) misinform(g *gateway) {
	c.tell(g, pick(c, c.boots...), pick(c, membership.Alive, membership.Alive, membership.Dead), c.gossipDelay())
}

// heal ends all faults. Connections that are silent stay so.
func (c *cluster) heal() {
	c.logf("the faults stop")
	c.slowOdds, c.blocked = 0, ""
	for _, g := range c.live {
		g.thaw()
		for _, of := range c.boots {
			c.correct(g, of)
		}
	}
}
