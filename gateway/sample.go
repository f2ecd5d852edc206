package gateway

import (
	"github.com/seamgate/seamgate/gateway/internal/memory"
	"github.com/seamgate/seamgate/gateway/internal/metrics"
)

// sample is for a scrape. Unlike status it asks no client, so it cannot wait on one.
func (g *Gateway) sample() metrics.Sample {
	s := metrics.Sample{
		Status: g.ownStatus(), Ready: g.readiness() == nil, Relay: g.relay.Stats(), Forwarder: g.forwarder.Status(),
		MemoryLimitBytes: g.cfg.MemoryBytes, ClientWires: map[int]int{}, RouteRefusals: g.router.Refusals(),
	}
	s.Memory = []metrics.Pool{
		{Name: "links", UsedBytes: g.carriers.Memory.UsedBytes(), LimitBytes: g.memory.LinkBytes},
		{Name: "queues", UsedBytes: g.queues.UsedBytes(), LimitBytes: g.memory.QueueBytes},
		{Name: "forwards", UsedBytes: int64(s.Forwarder.MemoryBytes), LimitBytes: g.memory.ForwarderBytes},
		{Name: "channels", UsedBytes: int64(s.Relay.Paths) * memory.PathBytes, LimitBytes: int64(g.memory.MaxPaths) * memory.PathBytes},
	}
	s.Services = g.registry.Services()
	for _, c := range g.registry.Clients() {
		s.ClientWires[int(c.Version)]++
		s.ClientQueuedBytes += c.QueuedBytes
	}
	g.mesh.Measure(&s)
	return s
}
