package peers

import (
	"fmt"
	"slices"
	"time"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/membership"
)

const (
	// startTime follows the gateway's start. During it an unknown node is waited
	// for, since gossip is likely about to bring it.
	startTime = 3 * time.Second
	// needTime is how long one request keeps the dials to its node going.
	needTime = 2 * time.Second
	// waitingTextTime is how long one wording of a wait serves. Thousands of
	// channels may wait at once, and wording it costs more than routing them.
	waitingTextTime = TickInterval / 4
)

// Route is the way to a node.
type Route struct {
	// Link is the way on. If it is zero, Reason says why.
	Link   LinkID
	Reason string
	// Wait says that a way may soon appear.
	Wait bool
	// Unlikely adds that the node is down, or that every way to it has just failed.
	Unlikely bool
	// NoNode says that the cluster has no such node, or has had none for long.
	NoNode bool
}

// Route returns the link to a node, and has one made if there is none. The only
// action that it causes is Dial, so it is safe where nothing may log or wait.
func (t *Table) Route(now time.Duration, node string) Route {
	t.now = now
	p := t.peers[node]
	if p == nil || p.current == nil {
		return t.routeToUnknown(node)
	}
	if p.active != nil {
		return Route{Link: p.active.id}
	}
	p.neededUntil = now + needTime
	t.dialAsNeeded(p)
	b := p.current
	switch {
	case t.refusing(p):
		return Route{Reason: p.refusal}
	case b.state == membership.Alive && b.gossiped && t.self.transportMismatch(&b.Member) != "":
		return Route{Reason: t.self.transportMismatch(&b.Member)}
	case b.state != membership.Alive && now-b.goneAt > t.self.ResumeWindow:
		return Route{NoNode: true, Reason: fmt.Sprintf("node %s is %s, for longer than the resume window: start it again", node, b.state)}
	}
	if now >= p.waitingUntil {
		p.waiting = fmt.Sprintf("no link from node %s to node %s, which is %s (%s)", t.self.Node, node, b.state, t.reasons(p, ""))
		p.waitingUntil = now + waitingTextTime
	}
	hopeful := slices.ContainsFunc(transports[:], func(transport fabric.Transport) bool {
		return t.obstacle(transport, b) == "" && p.schedules[transport].failures == 0
	})
	return Route{Wait: true, Unlikely: !hopeful || b.state != membership.Alive, Reason: p.waiting}
}

func (t *Table) routeToUnknown(node string) Route {
	for _, s := range t.Strangers() {
		if s.Node == node {
			return Route{Reason: s.Problem}
		}
	}
	return Route{
		Wait:   t.now < startTime,
		NoNode: true,
		Reason: fmt.Sprintf("node %s knows no node %s: check the name against `seamgate status`, and --join", t.self.Node, node),
	}
}
