package gateway

import (
	"os"

	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/control"
	"github.com/seamgate/seamgate/negotiate"
)

// Status describes the gateway as it is now.
func (g *Gateway) Status() admin.Status { return g.status(0) }

// StatusWithChannels is Status with a row for each end of a channel on this
// node, up to 1,000 for each endpoint.
func (g *Gateway) StatusWithChannels() admin.Status { return g.status(control.MaxRows) }

func (g *Gateway) status(maxRows int) admin.Status {
	s := g.ownStatus()
	g.registry.Describe(&s, maxRows)
	g.describeSettings(&s)
	return s
}

// ownStatus is the part of status for which no endpoint is asked.
func (g *Gateway) ownStatus() admin.Status {
	self, stats := g.mesh.Self(), g.relay.Stats()
	s := admin.Status{
		Node: self.Node, Boot: self.Boot.String(), Release: self.Release, PID: os.Getpid(), Cluster: self.Cluster,
		Wire: wireRange(g.cfg.Wire), LocalWire: wireRange(g.cfg.LocalWire), Listen: g.sockets.TCP.Addr().String(),
		HTTP: g.sockets.HTTPAddress(), RC: g.carriers.RC.Status(), Draining: g.router.Draining(), LogDroppedLines: g.logs.Dropped(),
		Overload: admin.Overload{
			QueuedBytes: g.queues.UsedBytes(), QueueLimitBytes: g.queues.LimitBytes,
			Slowdowns: stats.Slowdowns, Sheds: stats.Sheds, OfferedBytes: stats.OfferedBytes,
		},
	}
	s.HostProblems = g.host.Problems()
	for _, seed := range g.cluster.Seeds() {
		s.Seeds = append(s.Seeds, admin.Seed{Address: seed.Address, Problem: seed.Problem})
	}
	describeRoutes(&s, g.forwarder.Status())
	g.mesh.Describe(&s)
	return s
}

func wireRange(r negotiate.Range) admin.WireRange {
	return admin.WireRange{Min: int(r.Min), Max: int(r.Max)}
}
