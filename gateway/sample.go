package gateway

import (
	"maps"
	"slices"
	"sync/atomic"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/link"
	"github.com/seamgate/seamgate/internal/metrics"
	"github.com/seamgate/seamgate/internal/relay"
	"github.com/seamgate/seamgate/negotiate"
)

// sample is for a scrape. Unlike status it asks no client, so it cannot wait on one.
func (g *Gateway) sample() metrics.Sample {
	s := metrics.Sample{
		Status: g.ownStatus(), Ready: g.readiness() == nil, Relay: g.relay.Stats(), Forwarder: g.forwarder.Status(),
		MemoryLimitBytes: g.cfg.MemoryBytes, ClientWires: map[int]int{},
		HandshakeRefusals: g.refusals.byCause(), RouteRefusals: g.refusals.routes.Load(),
	}
	s.Memory = []metrics.Pool{
		{Name: "links", UsedBytes: g.linkMemory.usedBytes(), LimitBytes: g.memory.linkBytes},
		{Name: "queues", UsedBytes: g.queues.UsedBytes(), LimitBytes: g.memory.queueBytes},
		{Name: "forwards", UsedBytes: int64(s.Forwarder.MemoryBytes), LimitBytes: g.memory.forwarderBytes},
		{Name: "channels", UsedBytes: int64(s.Relay.Paths) * pathBytes, LimitBytes: int64(g.memory.maxPaths) * pathBytes},
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	s.Services = slices.Collect(maps.Keys(g.services.byName))
	for _, e := range g.services.byInstance {
		if e.link != nil {
			s.ClientWires[int(e.version)]++
			s.ClientQueuedBytes += e.link.Stats().QueuedBytes
		}
	}
	for _, p := range g.peers {
		if p.linkCount > 0 {
			s.Peers = append(s.Peers, p.sample())
		}
	}
	return s
}

func (p *peer) sample() metrics.Peer {
	sum := p.traffic.sum()
	s := metrics.Peer{
		Node: p.node, Reconnects: p.linkCount - 1, CreditStalls: sum.CreditStalls, SentBytes: sum.SentBytes, ReceivedBytes: sum.ReceivedBytes,
	}
	if l := p.active(); l != nil {
		s.Linked, s.RoundTrip, s.QueuedBytes = true, l.pulse.lastRoundTrip(), l.Stats().QueuedBytes
	}
	return s
}

func (m *linkMemory) usedBytes() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.clientBytes + m.peerBytes
}

// traffic adds up all the links to one node. A link stays here until its reader
// has ended, which is after it has left peer.links.
type traffic struct {
	running []*peerLink
	past    link.Stats
}

func (t *traffic) begin(l *peerLink) { t.running = append(t.running, l) }

func (t *traffic) end(l *peerLink) {
	if i := slices.Index(t.running, l); i >= 0 {
		t.running = slices.Delete(t.running, i, i+1)
		addTotals(&t.past, l.Stats())
	}
}

func (t *traffic) sum() link.Stats {
	sum := t.past
	for _, l := range t.running {
		addTotals(&sum, l.Stats())
	}
	return sum
}

func addTotals(sum *link.Stats, more link.Stats) {
	sum.SentBytes += more.SentBytes
	sum.ReceivedBytes += more.ReceivedBytes
	sum.CreditStalls += more.CreditStalls
}

// refusalCounts needs no lock.
type refusalCounts struct {
	handshakes [negotiate.CauseLimit + 1]atomic.Uint64
	routes     atomic.Uint64
}

func (c *refusalCounts) count(cause negotiate.Cause) {
	if cause == 0 || int(cause) >= len(c.handshakes) {
		cause = negotiate.CauseOther
	}
	c.handshakes[cause].Add(1)
}

func (c *refusalCounts) byCause() map[string]uint64 {
	counts := make(map[string]uint64)
	for i := range c.handshakes {
		counts[negotiate.Cause(i).String()] += c.handshakes[i].Load()
	}
	return counts
}

// routeAndCount implements relay.Router.
func (g *Gateway) routeAndCount(from *relay.Port, terms *channel.Terms) relay.Route {
	route := g.route(from, terms)
	if route.To == nil && !route.Wait {
		g.refusals.routes.Add(1)
	}
	return route
}
