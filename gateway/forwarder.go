package gateway

import (
	"github.com/seamgate/seamgate/gateway/internal/forward"
)

func (g *Gateway) forwarderConfig() forward.Config {
	cfg := forward.Config{
		Node: g.cfg.Name, ResumeWindow: g.cfg.ResumeWindow, MemoryBytes: int(g.memory.ForwarderBytes),
		SocketMode: g.cfg.SocketMode, Log: g.log.Named("forward"),
	}
	for _, x := range g.cfg.Expose {
		cfg.Exposes = append(cfg.Exposes, forward.Expose{Service: x.Service, Network: x.Address.Network, Address: x.Address.Address})
	}
	for _, x := range g.cfg.Forward {
		cfg.Forwards = append(cfg.Forwards, forward.Forward{Network: x.Address.Network, Address: x.Address.Address, Target: x.Target})
	}
	return cfg
}

func exposedNames(exposes []Expose) (names []string) {
	for _, x := range exposes {
		names = append(names, x.Service)
	}
	return names
}
