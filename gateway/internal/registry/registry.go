package registry

import (
	"maps"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/gateway/internal/relay"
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
	locks   Locks
	// startFile is the lock file at the start, when the run directory was certainly this gateway's.
	startFile ident.ID
	host      Host
	changed   func()

	mu        sync.Mutex
	endpoints map[ident.ID]Endpoint
	clients   map[ident.ID]*Client // those of the endpoints that are clients
	holders   map[string]holder
	// own is the forwarder, and reserved the names that a reload is about to give it.
	own      Endpoint
	reserved []string
	// departed holds when each name was given up, or was last seen claimed by a holder
	// that is not attached, for graceTime.
	departed map[string]time.Duration
	// awaited holds the names that have no holder, while a request for them would wait.
	awaited map[string]struct{}
	// expected is what the lock file said at the last Tick. The grace after a start
	// or a withdrawal lasts far longer than a tick, so no request falls between.
	expected func(name string) bool
}

// New returns an empty registry. now is the gateway's uptime.
func New(node string, r *relay.Relay, now func() time.Duration, log *zap.Logger) *Registry {
	return &Registry{
		node: node, relay: r, now: now, log: log, tickets: tickets{byID: make(map[ident.ID]ticket)},
		endpoints: make(map[ident.ID]Endpoint), clients: make(map[ident.ID]*Client),
		holders: make(map[string]holder), departed: make(map[string]time.Duration),
		awaited: make(map[string]struct{}), changed: func() {},
		locks: noLocks{}, expected: noLocks{}.Expected(),
	}
}

// UseLocks lets the registry learn which instances live. Without it, none is ever
// called gone. It must come before every other method.
func (r *Registry) UseLocks(locks Locks, host Host) {
	r.locks, r.startFile, r.host = locks, locks.ID(), host
}

// Tick does the work that waits on the clock. Call it a few times a second. It
// may wait for the file system.
func (r *Registry) Tick() {
	now := r.now()
	r.tickets.expire(now)
	expected := r.locks.Expected()
	r.mu.Lock()
	r.expected = expected
	for name, at := range r.departed {
		if now-at > graceTime/2 && r.locks.Claimed(name) {
			r.departLocked(name)
		}
	}
	maps.DeleteFunc(r.departed, func(_ string, at time.Duration) bool { return now-at > graceTime })
	r.mu.Unlock()
	r.forgetAbandoned()
}

// Close ends the tickets that nobody has fetched, and issues no more.
func (r *Registry) Close() { r.tickets.close() }

// update changes what routes depend on, and has waiting requests routed again.
func (r *Registry) update(change func()) {
	r.mu.Lock()
	r.changed() // first, since change may tell a client, whose next lookup must show it
	change()
	r.mu.Unlock()
	r.relay.Retry()
}

// removeLocked forgets an endpoint, and returns the names that it held.
func (r *Registry) removeLocked(e Endpoint) []string {
	names := r.namesLocked(e)
	for _, name := range names {
		r.releaseLocked(name)
	}
	if r.endpoints[e.Instance()] == e {
		delete(r.endpoints, e.Instance())
		delete(r.clients, e.Instance())
	}
	return names
}
