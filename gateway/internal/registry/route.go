package registry

import (
	"fmt"

	"github.com/seamgate/seamgate/gateway/internal/relay"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/presence"
)

// Route returns the endpoint that a channel to this node goes to.
func (r *Registry) Route(terms *channel.Terms) relay.Route {
	r.mu.Lock()
	defer r.mu.Unlock()
	if terms.Instance.IsZero() && !terms.Inquiry {
		return r.routeByNameLocked(terms.Target.Service)
	}
	if e := r.endpoints[terms.Instance]; e != nil {
		return relay.Route{To: e.Port()}
	}
	name, verdict := terms.Target.Service, r.judgeAbsentLocked(terms.Instance, terms.InstanceProof)
	if verdict == presence.Gone {
		return relay.Route{Gone: true, Reason: r.goneText()}
	}
	// Without proof only an endpoint may declare the channel lost, so the service's
	// new instance is asked, once the old one has had its time to attach again. One
	// whose lock file was wiped has the whole resume window, since it may be frozen.
	holder, held := r.holders[name]
	wiped := !terms.InstanceProof.Forwarder && r.host.runsKernelOf(terms.InstanceProof.Boot)
	if verdict == presence.Alive || terms.Inquiry || held && (wiped || r.now() < graceTime && holder.OutlivesGateway()) {
		return relay.Route{Wait: true, Reason: fmt.Sprintf("the instance of service %s has not attached to node %s again", name, r.node)}
	}
	return r.routeByNameLocked(name)
}

func (r *Registry) routeByNameLocked(name string) relay.Route {
	if holder, held := r.holders[name]; held {
		return relay.Route{To: holder.Port()}
	}
	route := relay.Route{Wait: true, Cause: channel.NoService}
	switch _, departed := r.departed[name]; {
	case r.locks.Claimed(name):
		r.departLocked(name)
		route.Reason = fmt.Sprintf("service %s runs on node %s and has not attached to its gateway: see whether it is stopped", name, r.node)
	case r.expected(name):
		route.Reason = fmt.Sprintf("no service %s on node %s: it has shut down, so start its successor", name, r.node)
	default:
		route.Wait = departed || r.now() < graceTime
		route.Reason = fmt.Sprintf("no service %s on node %s: start it, or see `seamgate status` there for the names", name, r.node)
	}
	return route
}
