package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/gateway/internal/peers"
	"github.com/seamgate/seamgate/membership"
)

const (
	// settleTime is enough for a lost handshake, the heartbeats and the longest back-off, in turn.
	settleTime = 30 * time.Second
	// unconfirmedTime is how long a table believes in a boot that gossip has not brought.
	unconfirmedTime = 10 * time.Second
)

// checkAdoption holds at every moment: a boot that lives, and has given no cause
// for doubt, loses its name only to an older one that ran beside it.
func (g *gateway) checkAdoption(a peers.Adopted) {
	c := g.cluster
	next := c.bootOf(a.Member.Boot)
	g.viewOf(next).adoptedAt = c.now
	if a.Previous.IsZero() {
		return
	}
	c.seen.happened[replacedBoot]++
	previous := c.bootOf(a.Previous)
	v := g.viewOf(previous)
	doubted := v.suspected || v.heard == "" && c.now-v.adoptedAt > unconfirmedTime
	older := next.startedAt <= previous.startedAt && (!next.ended || next.endedAt > previous.startedAt)
	c.check(previous.ended || doubted || older, "%v turns from %v, which lives and was never in doubt, to %v (ended: %v)", g, previous, next, next.ended)
}

// settle requires that the links become what they should be, and then stay the same.
func (c *cluster) settle() {
	c.await(c.unsettled)
	// What was still on its way, such as old gossip, may disturb them once more.
	c.runFor(time.Second)
	c.await(c.unsettled)
	before := c.linksMade()
	c.runFor(2 * time.Second)
	c.check(c.linksMade() == before, "links are still being made, with no fault")
	c.await(c.unsettled)
}

func (c *cluster) await(problem func() string) {
	for deadline := c.now + settleTime; ; c.runFor(310 * time.Millisecond) {
		text := problem()
		if text == "" {
			return
		}
		c.check(c.now < deadline, "long after the faults, %s", text)
	}
}

func (c *cluster) linksMade() (count uint64) {
	for _, g := range c.live {
		for _, n := range g.table.Nodes() {
			count += n.LinksMade
		}
	}
	return count
}

// unsettled says what is not yet as it should be, or is empty.
func (c *cluster) unsettled() (problem string) {
	for _, g := range c.live {
		if c.holder(g.node) != g {
			continue // the others' links show that it is kept out
		}
		nodes := g.table.Nodes()
		for _, other := range c.live {
			if other == g || c.holder(other.node) != other {
				continue
			}
			i := slices.IndexFunc(nodes, func(n peers.Node) bool { return n.Node == other.node })
			if i < 0 {
				problem = fmt.Sprintf("%v does not know %v", g, other)
			} else if text := g.unsettledWith(other, &nodes[i]); text != "" {
				problem = fmt.Sprintf("%v, toward %v: %s: %+v", g, other, text, nodes[i])
			}
		}
		if problem == "" {
			problem = g.leftover()
		}
	}
	return problem
}

func (g *gateway) unsettledWith(other *gateway, n *peers.Node) string {
	best := slices.IndexFunc(fabric.Transports(), func(t fabric.Transport) bool { return g.reaches(&other.site, t) })
	needed := best >= 0 && (n.LinksMade > 0 || slices.Contains(g.needs, n.Node))
	// A link that was once made must come back unasked, unless it was refused.
	if needed && n.Active == 0 && (n.LinksMade == 0 || n.Problem != "") {
		g.do(func() { g.request(n.Node) })
	}
	s := g.findSide(func(s *side) bool { return s.link != 0 && s.peer.Node == n.Node })
	switch {
	case n.Boot != other.member.Boot || n.State != membership.Alive:
		return "the boot that lives does not have the name"
	case s == nil && needed:
		return "there is no link"
	case s == nil:
		return ""
	case s.link != n.Active || g.findSide(func(o *side) bool { return o != s && o.link != 0 && o.peer.Node == n.Node }) != nil:
		return "there is a link beside the one in use"
	case s.silent || s.far.closed || s.far.link == 0 || s.far.gateway != other:
		return "the link is not up at the far end"
	case s.transport != fabric.Transports()[best]:
		return "the link is on " + string(s.transport) + ", which is not the best"
	case g.request(n.Node).To != s.port:
		return "the router does not use the link"
	}
	g.cluster.seen.happened[occurrence("settled on "+s.transport)]++
	return ""
}

// leftover names work that has not ended. A table goes on probing a duplicate, and
// dialling a transport that does not reach, so it is idle only between those.
func (g *gateway) leftover() string {
	c := g.cluster
	load, want := g.table.Load(), peers.Load{}
	for _, s := range g.sides {
		if s.link != 0 {
			want.Links++
		}
	}
	for _, other := range c.live {
		if c.holder(other.node) != other {
			want.Rivals++
		}
	}
	if load != want || len(g.sides) != want.Links || g.probes > 0 {
		return fmt.Sprintf("%v holds %+v, with %d connections and %d probes, and should hold %+v", g, load, len(g.sides), g.probes, want)
	}
	return ""
}
