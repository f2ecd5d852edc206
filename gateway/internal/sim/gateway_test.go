package sim

import (
	"slices"

	"github.com/seamgate/seamgate/gateway/internal/relay"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/link"
)

// gateway is one boot: a real relay, and the least that routes for it.
type gateway struct {
	node   string
	relay  *relay.Relay
	budget link.Budget
	ends   []*end
	peer   *relay.Port
	locals map[*process]*relay.Port
}

func (w *world) boot(node string) *gateway {
	g := &gateway{node: node, locals: make(map[*process]*relay.Port)}
	g.budget.LimitBytes, g.budget.FloorBytes = pick[int64](w, 0, 1<<20), 24<<10
	g.relay = relay.New(func(_ *relay.Port, terms *channel.Terms) relay.Route {
		if terms.Target.Node != node {
			return relay.Route{To: g.peer, Wait: true, Reason: "no link"}
		}
		// As a gateway does, send a resume whose instance is gone to its successor.
		i := slices.IndexFunc(w.processes, func(p *process) bool { return p.target == terms.Target })
		return relay.Route{To: g.locals[w.processes[i]], Wait: !w.harsh || w.rng.IntN(8) > 0, Reason: "no service"}
	}, w.time, 1<<10)
	return g
}

// add joins e to the relay, and calls forget if the link ends while it is in use.
func (g *gateway) add(e *end, node string, forget func(*relay.Port)) *relay.Port {
	port := g.relay.Add(e.link, node)
	e.handler = port
	e.gone = func() {
		forget(port)
		port.Close("the link was cut")
	}
	g.ends = append(g.ends, e)
	return port
}

// linkGateways replaces the link between the gateways. The old one, if it is
// not cut, goes on carrying its paths beside the new.
func (w *world) linkGateways() {
	a, b := w.connect(&w.gateways[0].budget, &w.gateways[1].budget)
	for i, e := range []*end{a, b} {
		g := w.gateways[i]
		g.peer = g.add(e, w.gateways[1-i].node, func(port *relay.Port) {
			if g.peer == port {
				g.peer = nil
			}
		})
		g.relay.Retry()
	}
}

func (w *world) restart(i int) {
	old := w.gateways[i]
	w.seen.count(old)
	for _, e := range old.ends {
		e.die()
	}
	w.check(old.budget.UsedBytes() == 0, "closed links still hold %d bytes", old.budget.UsedBytes())
	w.gateways[i] = w.boot(old.node)
}
