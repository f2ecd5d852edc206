package router

import (
	"cmp"
	"fmt"
	"sync/atomic"

	"github.com/seamgate/seamgate/gateway/internal/relay"
	"github.com/seamgate/seamgate/internal/channel"
)

// maxDenials bounds the denials that wait to be logged. One more is not logged.
const maxDenials = 64

// Services finds the endpoint on this node that a channel goes to.
type Services interface {
	Route(terms *channel.Terms) relay.Route
}

// Nodes finds the link to another node.
type Nodes interface {
	Route(node string) relay.Route
}

// Denial is a request that Access has refused.
type Denial struct{ Node, Service string }

// Router is the routing of one gateway. It is safe for concurrent use.
type Router struct {
	// Both must be set before the first request.
	Services Services
	Nodes    Nodes

	node     string
	access   atomic.Pointer[Access]
	draining atomic.Bool
	stopping atomic.Bool
	refusals atomic.Uint64
	denials  chan Denial
}

// New returns the router of a node.
func New(node string, access Access) *Router {
	r := &Router{node: node, denials: make(chan Denial, maxDenials)}
	r.access.Store(&access)
	return r
}

// Route implements relay.Router.
func (r *Router) Route(from *relay.Port, terms *channel.Terms) relay.Route {
	// The node is the one that the link's handshake named, never the origin that a request claims.
	route := r.route(from.Node(), terms)
	switch {
	case route.To != nil && route.To.Node() == "":
		route.Caller = cmp.Or(from.Node(), r.node)
	case route.To == nil && !route.Wait && !route.Gone && !terms.Inquiry:
		r.refusals.Add(1)
	}
	return route
}

func (r *Router) route(from string, terms *channel.Terms) relay.Route {
	service, node := terms.Target.Service, terms.Target.Node
	local := node == "" || node == r.node
	// A handler that is running here may need more channels before it can finish.
	finishing := from == "" && terms.FromHandler
	switch {
	case r.stopping.Load():
		return relay.Route{Wait: true, Unlikely: from != "", Reason: fmt.Sprintf("the gateway of node %s is stopping", r.node)}
	case r.draining.Load() && terms.Instance.IsZero() && !finishing:
		return relay.Route{Reason: fmt.Sprintf("node %s is draining and takes no new channels", r.node)}
	case local && !r.access.Load().allows(from, service):
		return r.deny(from, service)
	case local:
		route := r.Services.Route(terms)
		route.Unlikely = true
		return route
	case from != "":
		return relay.Route{Reason: fmt.Sprintf("node %s does not relay from node %s to node %s", r.node, from, node)}
	}
	return r.Nodes.Route(node)
}

func (r *Router) deny(node, service string) relay.Route {
	select {
	case r.denials <- Denial{Node: node, Service: service}:
	default:
	}
	return relay.Route{Reason: fmt.Sprintf(
		"node %s may not reach service %s on node %s: add %[2]s=%[1]s to --allow on %[3]s, and reload it", node, service, r.node)}
}

// Denials brings the requests that Access has refused, for the log.
func (r *Router) Denials() <-chan Denial { return r.denials }

// Access returns the rules in force, which must not be changed.
func (r *Router) Access() Access { return *r.access.Load() }

// SetAccess applies to requests from now on, and returns what it replaces.
func (r *Router) SetAccess(access Access) (old Access) { return *r.access.Swap(&access) }

// SetDraining has new channels refused, or taken again, and reports whether that is a change.
func (r *Router) SetDraining(draining bool) bool { return r.draining.Swap(draining) != draining }

// Draining reports whether new channels are refused.
func (r *Router) Draining() bool { return r.draining.Load() }

// Stop has every request wait, for the gateway's next boot.
func (r *Router) Stop() { r.stopping.Store(true) }

// Refusals counts the requests that were refused for good.
func (r *Router) Refusals() uint64 { return r.refusals.Load() }
