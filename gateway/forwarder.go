package gateway

import (
	"cmp"
	"slices"

	"github.com/seamgate/seamgate/gateway/internal/forward"
	"github.com/seamgate/seamgate/internal/admin"
)

func (g *Gateway) forwarderConfig() forward.Config {
	cfg := g.cfg.routes()
	cfg.Node, cfg.ResumeWindow, cfg.MemoryBytes = g.cfg.Name, g.cfg.ResumeWindow, int(g.memory.ForwarderBytes)
	cfg.SocketMode, cfg.Listing, cfg.Log = g.cfg.SocketMode, g.catalogue.Listing, g.log.Named("forward")
	cfg.Descriptors, cfg.JournalResized = &g.carriers.Memory.Descriptors, g.carriers.Memory.SetJournalBytes
	cfg.Dir, cfg.Stopping = g.cfg.Dir, g.stopping
	return cfg
}

// routes returns the part of the forwarder's settings that a reload can change.
func (c Config) routes() forward.Config {
	cfg := forward.Config{Rules: forward.Rules{
		Checks: make(map[string]string), CheckInterval: cmp.Or(c.HealthInterval, defaultHealthInterval),
		CutUnhealthy: slices.Clone(c.CutUnhealthy), ProxyProtocol: slices.Clone(c.ProxyProtocol),
	}}
	for _, h := range c.Health {
		cfg.Rules.Checks[h.Service] = h.Check
	}
	for _, x := range c.Expose {
		cfg.Exposes = append(cfg.Exposes, forward.Expose{Service: x.Service, Network: x.Address.Network, Address: x.Address.Address})
	}
	for _, x := range c.Forward {
		cfg.Forwards = append(cfg.Forwards, forward.Forward{Network: x.Address.Network, Address: x.Address.Address, Target: x.Target})
	}
	return cfg
}

// describeRoutes adds the forwards, the exposed services and the keeper to a status.
func describeRoutes(s *admin.Status, forwarder forward.Status) {
	s.Keeper = admin.Keeper{Attached: forwarder.Keeper.Attached, Sockets: forwarder.Keeper.Connections}
	if problem := forwarder.Keeper.Problem; problem != nil {
		s.Keeper.Problem = problem.Error()
	}
	for _, f := range forwarder.Forwards {
		s.Forwards = append(s.Forwards, admin.Forward{
			Address: f.Address, Target: f.Target, Removed: f.Removed,
			Connections: f.Open, Failures: f.Failures, LastError: f.LastError, LastFailure: f.LastFailure,
		})
	}
	for _, x := range forwarder.Exposes {
		row := admin.Expose{
			Service: x.Service, Backend: x.Backend, Removed: x.Removed, HealthReason: x.Unfit,
			Connections: x.Open, Failures: x.Failures, LastError: x.LastError, LastFailure: x.LastFailure,
		}
		if x.Unfit != "" {
			row.Health = admin.Unfit
		} else if x.Checked {
			row.Health = admin.Fit
		}
		s.Exposes = append(s.Exposes, row)
	}
}

func exposedNames(exposes []Expose) (names []string) {
	for _, x := range exposes {
		names = append(names, x.Service)
	}
	return names
}
