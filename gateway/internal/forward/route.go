package forward

import (
	"math/rand/v2"
	"slices"
	"time"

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

	// shown is the address for status: a listener's has the port that was picked.
	shown string
	// proxyProtocol has each connection to the backend begin with a header.
	proxyProtocol bool
	// removed marks a route that is no longer configured.
	removed bool
	// turn counts on from a random start, so that nodes do not all try the same one first.
	turn uint64

	counts   Counts
	loggedAt time.Time

	// attempts holds at most one for each socket; connecting is set while a
	// goroutine works through them.
	attempts   list.List[*attempt]
	connecting bool
}

func (f *Forwarder) forwardRoute(x Forward, bound string) *route {
	return f.addRoute(&route{network: x.Network, address: x.Address, target: x.Target, shown: bound, turn: uint64(rand.Uint32())})
}

func (f *Forwarder) exposeRoute(x Expose) *route {
	return f.addRoute(&route{
		exposed: true, network: x.Network, address: x.Address, target: ident.Target{Service: x.Service}, shown: display(x.Network, x.Address),
	})
}

// addRoute returns r with its quota, or the removed route that it brings back.
func (f *Forwarder) addRoute(r *route) *route {
	if i := slices.IndexFunc(f.removed, func(old *route) bool { return old.sharesSeries(r) && old.shown == r.shown && old.address == r.address }); i >= 0 {
		r = f.removed[i]
		r.removed, f.removed = false, slices.Delete(f.removed, i, i+1)
		return r
	}
	r.quota = f.quota(r)
	return r
}

// sharesSeries reports whether the metrics count two routes as one.
func (r *route) sharesSeries(other *route) bool {
	return r.exposed == other.exposed && r.target == other.target && (r.exposed || r.shown == other.shown)
}

// routes returns the configured routes, and then the removed ones.
func (f *Forwarder) routes() []*route {
	var routes []*route
	for _, l := range f.listeners {
		routes = append(routes, l.route)
	}
	for _, x := range f.cfg.Exposes {
		routes = append(routes, f.exposes[x.Service].route)
	}
	return append(routes, f.removed...)
}

// remove keeps a route that is no longer configured, until forgetIfIdle.
func (f *Forwarder) remove(r *route) {
	r.removed = true
	f.removed = append(f.removed, r)
}

// forgetIfIdle drops a removed route with no connection. If its series in the metrics
// goes on, the route that has it takes the totals, so that none falls.
func (f *Forwarder) forgetIfIdle(r *route) {
	if !r.removed || r.counts.Open > 0 {
		return
	}
	f.removed = slices.DeleteFunc(f.removed, func(other *route) bool { return other == r })
	routes := f.routes()
	if i := slices.IndexFunc(routes, r.sharesSeries); i >= 0 {
		routes[i].counts.Add(r.counts)
	}
	if !slices.ContainsFunc(routes, func(other *route) bool { return other.quota == r.quota }) {
		delete(f.quotas, r.quotaKey())
	}
}

func (f *Forwarder) forgetIdleRoutes() {
	for _, r := range slices.Clone(f.removed) {
		f.forgetIfIdle(r)
	}
}

func (r *route) quotaKey() string {
	if r.exposed {
		return "=" + r.target.Service
	}
	return r.target.String()
}

func (f *Forwarder) quota(r *route) *channel.Quota {
	q := f.quotas[r.quotaKey()]
	if q == nil {
		q = &channel.Quota{LimitBytes: f.routeLimitBytes(), Parent: &f.memory}
		f.quotas[r.quotaKey()] = q
	}
	return q
}

// report records a failure that an operator can do something about.
func (f *Forwarder) report(r *route, err error) {
	r.counts.Failures++
	r.counts.LastError, r.counts.LastFailure = err.Error(), time.Now()
	f.failures.add(r, err)
}
