package forward

import (
	"fmt"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/list"
)

// route is one --forward or one --expose, and what its connections share.
type route struct {
	exposed          bool
	network, address string       // the listener, or the backend
	target           ident.Target // an exposed service has no Node
	quota            *channel.Quota

	open      int
	total     uint64
	failures  uint64
	lastError string

	// attempts holds at most one for each socket; connecting is set while a
	// goroutine works through them.
	attempts   list.List[*attempt]
	connecting bool
}

func (f *Forwarder) forwardRoute(x Forward) *route {
	return &route{network: x.Network, address: x.Address, target: x.Target, quota: f.quota(x.Target.String())}
}

func (f *Forwarder) exposeRoute(x Expose) *route {
	return &route{
		exposed: true, network: x.Network, address: x.Address,
		target: ident.Target{Service: x.Service}, quota: f.quota("=" + x.Service),
	}
}

// routes returns the configured routes, without those kept from before a takeover.
func (f *Forwarder) routes() []*route {
	var routes []*route
	for _, l := range f.listeners {
		routes = append(routes, l.route)
	}
	for _, x := range f.cfg.Exposes {
		routes = append(routes, f.exposes[x.Service])
	}
	return routes
}

// quota leaves a quarter of the memory to the other services, if there are
// any, so that a flood of connections to one cannot shut them out.
func (f *Forwarder) quota(key string) *channel.Quota {
	q := f.quotas[key]
	if q == nil {
		q = &channel.Quota{LimitBytes: f.cfg.MemoryBytes, Parent: &f.memory}
		if len(f.cfg.Forwards)+len(f.cfg.Exposes) > 1 {
			q.LimitBytes -= q.LimitBytes / 4
		}
		f.quotas[key] = q
	}
	return q
}

// admit returns an error if r can take no further connection. A drain lets
// through what a handler on this node needs.
func (f *Forwarder) admit(r *route, fromHandler bool) error {
	if f.draining && !fromHandler {
		return fmt.Errorf("node %s is draining and takes no new connections", f.cfg.Node)
	}
	for q := r.quota; q != nil; q = q.Parent {
		if q.UsedBytes()+2*channel.FloorBytes <= q.LimitBytes {
			continue
		}
		whose, open := "the sockets of "+r.target.String(), r.open
		if q == &f.memory {
			whose, open = "all forwarded sockets", f.sockets.Len()
		}
		return fmt.Errorf("node %s has spent its limit of %d bytes for %s on %d connections: raise --memory",
			f.cfg.Node, q.LimitBytes, whose, open)
	}
	return nil
}

// report records a failure that an operator can do something about.
func (f *Forwarder) report(r *route, err error) {
	r.failures++
	r.lastError = err.Error()
	f.failures.add(r, err)
}
