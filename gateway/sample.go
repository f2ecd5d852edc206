package gateway

import (
	"maps"
	"slices"

	"github.com/seamgate/seamgate/gateway/internal/metrics"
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
