package sim

import (
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/gateway/internal/peers"
	"github.com/seamgate/seamgate/gateway/internal/registry"
	"github.com/seamgate/seamgate/gateway/internal/relay"
	"github.com/seamgate/seamgate/gateway/internal/router"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/link"
	"github.com/seamgate/seamgate/membership"
	"github.com/seamgate/seamgate/negotiate"
)

const heartbeat = time.Second

// gateway is one boot: the real peers, router, registry and relay, wired to a
// pretended network. It implements router.Nodes.
type gateway struct {
	cluster *cluster
	site
	node   string
	member membership.Member

	table    *peers.Table
	router   *router.Router
	registry *registry.Registry
	relay    *relay.Relay
	budget   link.Budget
	ends     []*end

	startedAt, endedAt time.Duration
	ended, frozen      bool
	backlog            []func() // what has come due while it is frozen

	sides  []*side // of its open connections
	probes int     // under way
	needs  []string
	views  map[*gateway]*view
}

// start boots a gateway. Gossip of it, and for it, is on its way.
func (c *cluster) start(node string, at site) *gateway {
	g := &gateway{cluster: c, site: at, node: node, member: at.member(node, c.newID()), startedAt: c.now, views: make(map[*gateway]*view)}
	self := peers.Self{Member: g.member, Cluster: "sim", ResumeWindow: c.resumeWindow}
	if at.rcNetwork == 0 {
		self.RCProblem = "no device"
	}
	g.table, g.router = peers.New(self), router.New(node, nil)
	g.relay = relay.New(g.router.Route, g.uptime, 1<<10)
	g.registry = registry.New(node, g.relay, g.uptime, zap.NewNop())
	if c.house != nil {
		c.house(g)
	}
	g.router.Services, g.router.Nodes = g.registry, g
	g.budget.LimitBytes, g.budget.FloorBytes = pick[int64](c, 0, 1<<20), 24<<10
	g.every(peers.TickInterval, func() {
		g.table.Tick(g.uptime())
		g.registry.Tick()
	})
	g.every(heartbeat, func() { g.table.Beat(g.uptime(), heartbeat, g.activity) })
	c.logf("%v starts at %+v", g, at)
	c.announceStart(g)
	c.boots, c.live = append(c.boots, g), append(c.live, g)
	return g
}

// stop ends the process. If it is silent, no peer is told that its connections have ended.
func (g *gateway) stop(silent bool) {
	c := g.cluster
	c.logf("%v stops; silently: %v", g, silent)
	g.ended, g.endedAt = true, c.now
	c.live = slices.DeleteFunc(c.live, func(other *gateway) bool { return other == g })
	for _, s := range slices.Clone(g.sides) {
		if silent {
			s.silence()
		}
		s.close(errCut)
	}
	for _, e := range g.ends {
		e.die()
	}
	c.check(g.budget.UsedBytes() == 0, "closed links still hold %d bytes", g.budget.UsedBytes())
	c.seen.count(g)
	c.announceEnd(g, silent)
}

func (g *gateway) String() string { return g.node + "/" + g.member.Boot.Short() }

func (g *gateway) uptime() time.Duration { return g.cluster.now - g.startedAt }

func (g *gateway) identity() negotiate.Identity {
	self := g.table.Self()
	return self.Identity(g.uptime(), negotiate.RoleGateway)
}

// after runs something in the process, if that is still there, and then does what the table asks.
func (g *gateway) after(d time.Duration, run func()) { g.cluster.after(d, func() { g.do(run) }) }

func (g *gateway) do(run func()) {
	switch {
	case g.ended:
	case g.frozen:
		g.backlog = append(g.backlog, run)
	default:
		run()
		for actions := g.table.Actions(); len(actions) > 0; actions = g.table.Actions() {
			for _, action := range actions {
				g.perform(action)
			}
		}
		g.relay.Retry()
	}
}

func (g *gateway) every(interval time.Duration, run func()) {
	var again func()
	again = func() {
		g.after(interval, again)
		run()
	}
	g.after(interval, again)
}

func (g *gateway) thaw() {
	backlog := g.backlog
	g.frozen, g.backlog = false, nil
	for _, run := range backlog {
		g.do(run)
	}
}

func (g *gateway) perform(action peers.Action) {
	c := g.cluster
	c.trace = c.trace*31 + uint64(c.now)
	c.logf("%v: %T%+[2]v", g, action)
	switch a := action.(type) {
	case peers.Dial:
		g.dial(a)
	case peers.CancelDial:
		c.seen.happened[cancelledDial]++
		if s := g.findSide(func(s *side) bool { return s.dial == a.ID }); s != nil {
			g.after(c.upTo(time.Millisecond), func() { s.abort(errCancelled) })
		}
	case peers.Probe:
		g.probe(a)
	case peers.Verdict:
		s := g.findSide(func(s *side) bool { return s.claim == a.Claim })
		c.check(s != nil, "%v gives a verdict that nobody waits for", g)
		s.claim = 0
		s.admitted(a.Err)
	case peers.CloseLink:
		c.seen.noteClose(a.Cause)
		if s := g.linkOf(a.Link); s != nil {
			s.close(a.Cause)
		}
	case peers.SendPing:
		if s := g.linkOf(a.Link); s != nil {
			s.ping(a.Number)
		}
	case peers.Wake:
		g.after(a.At-g.uptime(), func() { g.table.Wake(g.uptime(), a.Node) })
	case peers.Introduce:
		if other := c.listener(a.Address); other != nil {
			c.correct(g, other)
		}
	case peers.Adopted:
		g.checkAdoption(a)
	}
}

func (g *gateway) findSide(match func(*side) bool) *side {
	if i := slices.IndexFunc(g.sides, match); i >= 0 {
		return g.sides[i]
	}
	return nil
}

// linkOf returns nil for a link that has just ended.
func (g *gateway) linkOf(id peers.LinkID) *side {
	return g.findSide(func(s *side) bool { return s.link == id })
}

func (g *gateway) activity(id peers.LinkID) peers.Activity {
	if s := g.linkOf(id); s != nil {
		return peers.Activity{Batches: s.received, Paths: s.port.Paths()}
	}
	return peers.Activity{}
}

func (g *gateway) Route(node string) relay.Route {
	route := g.table.Route(g.uptime(), node)
	for _, action := range g.table.Actions() {
		_, isDial := action.(peers.Dial)
		g.cluster.check(isDial, "routing caused %T, under the relay's lock", action)
		g.perform(action)
	}
	if route.Link == 0 {
		return relay.Route{Wait: route.Wait, Reason: route.Reason}
	}
	if s := g.linkOf(route.Link); s != nil {
		return relay.Route{To: s.port}
	}
	return relay.Route{Wait: true, Reason: "the link has just ended"}
}

// request asks the router for the way to a node, as a client's channel does.
func (g *gateway) request(node string) relay.Route {
	if !slices.Contains(g.needs, node) {
		g.needs = append(g.needs, node)
	}
	return g.router.Route(g.relay.Add(nil, ""), &channel.Terms{Target: ident.Target{Service: "s", Node: node}})
}
