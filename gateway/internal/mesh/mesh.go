package mesh

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/gateway/internal/carrier"
	"github.com/seamgate/seamgate/gateway/internal/peers"
	"github.com/seamgate/seamgate/gateway/internal/relay"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/link"
	"github.com/seamgate/seamgate/membership"
	"github.com/seamgate/seamgate/negotiate"
)

// Config is what a Mesh needs of its gateway.
type Config struct {
	Self peers.Self
	// LocalWire is offered to a client that dials.
	LocalWire negotiate.Range

	Carriers *carrier.Set
	Relay    *relay.Relay
	Queues   *link.Budget
	// Passenger travels with gossip.
	Passenger membership.Passenger
	// NodesChanged is called when a node may have changed its boot or state. It is
	// called under the mesh's lock, and must not wait.
	NodesChanged func()
	// Now is the gateway's uptime.
	Now func() time.Duration
	// Go starts a goroutine that the gateway waits for when it stops.
	Go  func(func())
	Log *zap.Logger
}

// Mesh is one gateway's links to the others.
type Mesh struct {
	cfg      Config
	life     context.Context
	reporter *reporter

	// cluster is set when joined is closed.
	cluster *membership.Cluster
	joined  chan struct{}
	// publishing orders the changes to what this boot gossips of itself.
	publishing sync.Mutex

	mu       sync.Mutex
	table    *peers.Table
	links    map[peers.LinkID]*peerLink // until their readers have ended
	dials    map[peers.DialID]context.CancelFunc
	verdicts map[peers.ClaimID]chan<- error
	// past adds up the links that have ended, by node.
	past map[string]*totals
}

type totals struct {
	link.Stats
	checksumErrors uint64
}

// New returns a mesh whose goroutines and links end with life. Call Join next.
func New(life context.Context, cfg Config) *Mesh {
	return &Mesh{
		cfg: cfg, life: life, reporter: newReporter(cfg.Log), joined: make(chan struct{}), table: peers.New(cfg.Self),
		links: make(map[peers.LinkID]*peerLink), dials: make(map[peers.DialID]context.CancelFunc),
		verdicts: make(map[peers.ClaimID]chan<- error), past: make(map[string]*totals),
	}
}

// Tick does the work that waits on the clock. Call it at each peers.TickInterval.
func (m *Mesh) Tick() { m.apply(m.table.Tick) }

// Stop has the mesh start no further goroutine. Call it before life ends.
func (m *Mesh) Stop() { m.apply(func(time.Duration) { m.table.Stop() }) }

// Route implements router.Nodes.
func (m *Mesh) Route(node string) relay.Route {
	l, route := m.linkTo(node)
	if l != nil {
		return relay.Route{To: l.port}
	}
	noWay := relay.Route{Wait: route.Wait, Unlikely: route.Unlikely, Reason: route.Reason}
	if route.NoNode {
		noWay.Cause = channel.NoNode
	}
	return noWay
}

// linkTo returns the link to a node, or nil and why. It may run under the relay's lock.
func (m *Mesh) linkTo(node string) (*peerLink, peers.Route) {
	m.mu.Lock()
	defer m.mu.Unlock()
	route := m.table.Route(m.cfg.Now(), node)
	m.startActionsLocked() // only dials, which leave nothing for later
	return m.links[route.Link], route
}

// Forget drops a node that is gone for good.
func (m *Mesh) Forget(node string) (err error) {
	m.apply(func(time.Duration) { err = m.table.Forget(node) })
	return err
}

// Self returns the gateway's present settings.
func (m *Mesh) Self() peers.Self {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.table.Self()
}

// apply gives the table an event, carries out its actions, and has waiting
// requests routed again.
func (m *Mesh) apply(event func(now time.Duration)) {
	m.mu.Lock()
	event(m.cfg.Now())
	later := m.startActionsLocked()
	m.mu.Unlock()
	for _, finish := range later {
		finish()
	}
	m.cfg.Relay.Retry()
}

// startActionsLocked does what cannot wait, and returns the rest.
func (m *Mesh) startActionsLocked() (later []func()) {
	if m.table.TakeChanged() {
		m.cfg.NodesChanged()
	}
	for _, action := range m.table.Actions() {
		if finish := m.startLocked(action); finish != nil {
			later = append(later, finish)
		}
	}
	return later
}

func (m *Mesh) startLocked(action peers.Action) (finish func()) {
	switch a := action.(type) {
	case peers.Dial:
		m.startDialLocked(a)
	case peers.CancelDial:
		m.dials[a.ID]()
	case peers.Probe:
		m.cfg.Go(func() { m.runProbe(a) })
	case peers.Verdict:
		m.verdicts[a.Claim] <- a.Err // it has room for one
		delete(m.verdicts, a.Claim)
	case peers.Wake:
		time.AfterFunc(a.At-m.cfg.Now(), func() { m.apply(func(now time.Duration) { m.table.Wake(now, a.Node) }) })
	case peers.Answered:
		m.links[a.Link].answeredLocked(a.RoundTrip)
	case peers.CloseLink:
		l := m.links[a.Link]
		return func() { l.Close(a.Cause) }
	case peers.SendPing:
		l := m.links[a.Link]
		return func() { l.sendPing(a.Number) }
	case peers.Introduce:
		return func() { m.cluster.Introduce(a.Address) }
	case peers.Forgot:
		delete(m.past, a.Node)
		return func() { m.cluster.Forget(a.Node) }
	case peers.Linked:
		if m.past[a.Link.Node] == nil {
			m.past[a.Link.Node] = new(totals)
		}
		return func() { m.reporter.report(a) }
	default:
		return func() { m.reporter.report(a) }
	}
	return nil
}
