package gateway

import (
	"fmt"
	"time"

	"github.com/seamgate/seamgate/gateway/internal/relay"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/membership"
)

const (
	// graceTime follows the gateway's start, and a service's detach. During it a
	// missing service or node is waited for, since it is likely on its way.
	graceTime = 3 * time.Second
	// needTime is how long one request keeps the dials to its node going.
	needTime = 2 * time.Second
)

// route says where a channel goes next, or why it must wait or cannot go on.
func (g *Gateway) route(from *relay.Port, terms *channel.Terms) relay.Route {
	g.mu.Lock()
	defer g.mu.Unlock()
	node := terms.Target.Node
	switch {
	case g.life.Err() != nil:
		return wait("the gateway of node %s is stopping", g.cfg.Name)
	case g.draining.Load() && terms.Instance.IsZero():
		return refuse("node %s is draining and takes no new channels", g.cfg.Name)
	case node == "" || node == g.cfg.Name:
		if text := g.denial(from.Node(), terms.Target.Service); text != "" {
			return refuse("%s", text)
		}
		return g.routeToService(terms)
	case from.Node() != "":
		return refuse("node %s does not relay from node %s to node %s", g.cfg.Name, from.Node(), node)
	}
	return g.routeToNode(node)
}

func (g *Gateway) routeToService(terms *channel.Terms) relay.Route {
	name, starting := terms.Target.Service, g.uptime() < graceTime
	holder := g.services.byName[name]
	if !terms.Instance.IsZero() {
		if e := g.services.byInstance[terms.Instance]; e != nil {
			return relay.Route{To: e.port}
		}
		// Only an endpoint may declare the channel lost, so the service's new
		// instance is asked, once the old one has had its time to attach again.
		if holder != nil && starting && holder.link != nil {
			return wait("the instance of service %s has not attached to node %s again", name, g.cfg.Name)
		}
	}
	if holder != nil {
		return relay.Route{To: holder.port}
	}
	_, departed := g.services.departed[name]
	route := refuse("no service %s on node %s: start it, or see `seamgate status` there for the names", name, g.cfg.Name)
	route.Wait = starting || departed
	return route
}

func (g *Gateway) routeToNode(node string) relay.Route {
	p, now := g.peers[node], g.uptime()
	if p == nil || p.current == nil {
		if problem := g.strangerProblem(node); problem != "" {
			return refuse("%s", problem)
		}
		route := refuse("node %s knows no node %s: check the name against `seamgate status`, and --join", g.cfg.Name, node)
		route.Wait = now < graceTime
		return route
	}
	if l := p.active(); l != nil {
		return relay.Route{To: l.port}
	}
	p.neededUntil = now + needTime
	g.tend(p)
	b := p.current
	switch {
	case g.refusing(p):
		return refuse("%s", p.refusal)
	case b.state == membership.Alive && b.gossiped && g.transportMismatch(&b.Member) != "":
		return refuse("%s", g.transportMismatch(&b.Member))
	case b.state != membership.Alive && now-b.goneAt > g.cfg.ResumeWindow:
		return refuse("node %s is %s, for longer than the resume window: start it again", node, b.state)
	}
	// Thousands of channels may wait at once, and wording this costs more than routing them.
	if now >= p.waitingUntil {
		p.waiting = wait("no link from node %s to node %s, which is %s (%s)", g.cfg.Name, node, b.state, g.reasons(p, "")).Reason
		p.waitingUntil = now + choreInterval/4
	}
	return relay.Route{Wait: true, Reason: p.waiting}
}

func wait(format string, args ...any) relay.Route { // any: as for fmt
	return relay.Route{Wait: true, Reason: fmt.Sprintf(format, args...)}
}

func refuse(format string, args ...any) relay.Route { // any: as for fmt
	return relay.Route{Reason: fmt.Sprintf(format, args...)}
}

// routeAndCount implements relay.Router.
func (g *Gateway) routeAndCount(from *relay.Port, terms *channel.Terms) relay.Route {
	route := g.route(from, terms)
	if route.To == nil && !route.Wait {
		g.refusals.routes.Add(1)
	}
	return route
}
