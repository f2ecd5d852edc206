package registry

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/gateway/internal/relay"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
)

const (
	// maxServices bounds the names on one node. An offer past it is refused.
	maxServices = 4096
	// graceTime follows the gateway's start, and a service's detach. During it a
	// missing service is waited for, since it is likely on its way.
	graceTime = 3 * time.Second
)

// Registry is the endpoints of one node, and their names.
type Registry struct {
	node    string
	relay   *relay.Relay
	now     func() time.Duration
	log     *zap.Logger
	tickets tickets

	mu        sync.Mutex
	endpoints map[ident.ID]Endpoint
	clients   map[ident.ID]*Client // those of the endpoints that are clients
	holders   map[string]Endpoint
	// departed holds when each name was given up, for graceTime.
	departed map[string]time.Duration
}

// New returns an empty registry. now is the gateway's uptime.
func New(node string, r *relay.Relay, now func() time.Duration, log *zap.Logger) *Registry {
	return &Registry{
		node: node, relay: r, now: now, log: log, tickets: tickets{byID: make(map[ident.ID]ticket)},
		endpoints: make(map[ident.ID]Endpoint), clients: make(map[ident.ID]*Client),
		holders: make(map[string]Endpoint), departed: make(map[string]time.Duration),
	}
}

// Route returns the endpoint that a channel to this node goes to.
func (r *Registry) Route(terms *channel.Terms) relay.Route {
	r.mu.Lock()
	defer r.mu.Unlock()
	name, starting := terms.Target.Service, r.now() < graceTime
	holder := r.holders[name]
	if !terms.Instance.IsZero() {
		if e := r.endpoints[terms.Instance]; e != nil {
			return relay.Route{To: e.Port()}
		}
		// Only an endpoint may declare the channel lost, so the service's new
		// instance is asked, once the old one has had its time to attach again.
		if holder != nil && starting && holder.OutlivesGateway() {
			return relay.Route{Wait: true, Reason: fmt.Sprintf("the instance of service %s has not attached to node %s again", name, r.node)}
		}
	}
	if holder != nil {
		return relay.Route{To: holder.Port()}
	}
	_, departed := r.departed[name]
	return relay.Route{
		Wait:   starting || departed,
		Reason: fmt.Sprintf("no service %s on node %s: start it, or see `seamgate status` there for the names", name, r.node),
	}
}

// Tick does the work that waits on the clock. Call it a few times a second.
func (r *Registry) Tick() {
	now := r.now()
	r.tickets.expire(now)
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.departed, func(_ string, at time.Duration) bool { return now-at > graceTime })
}

// Close ends the tickets that nobody has fetched, and issues no more.
func (r *Registry) Close() { r.tickets.close() }

// update changes what routes depend on, and has waiting requests routed again.
func (r *Registry) update(change func()) {
	r.mu.Lock()
	change()
	r.mu.Unlock()
	r.relay.Retry()
}

// offerLocked routes name to e, or returns why not.
func (r *Registry) offerLocked(e Endpoint, name string) string {
	switch holder := r.holders[name]; {
	case holder == e:
	case holder != nil:
		return fmt.Sprintf("service %s on node %s %s", name, r.node, holder.Conflict())
	case len(r.holders) >= maxServices:
		return fmt.Sprintf("node %s is at its limit of %d services", r.node, maxServices)
	}
	r.holders[name] = e
	delete(r.departed, name)
	return ""
}

func (r *Registry) withdrawLocked(e Endpoint, name string) {
	if r.holders[name] != e {
		return
	}
	delete(r.holders, name)
	if len(r.departed) < maxServices {
		r.departed[name] = r.now()
	}
}

// removeLocked forgets an endpoint, and returns the names that it held.
func (r *Registry) removeLocked(e Endpoint) []string {
	names := r.namesLocked(e)
	for _, name := range names {
		r.withdrawLocked(e, name)
	}
	if r.endpoints[e.Instance()] == e {
		delete(r.endpoints, e.Instance())
		delete(r.clients, e.Instance())
	}
	return names
}

func (r *Registry) namesLocked(e Endpoint) []string {
	var names []string
	for name, holder := range r.holders {
		if holder == e {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
