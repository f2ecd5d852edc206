package gateway

import (
	"github.com/seamgate/seamgate/gateway/internal/forward"
	"github.com/seamgate/seamgate/internal/link"
)

func (g *Gateway) forwarderConfig() forward.Config {
	cfg := forward.Config{
		Node: g.cfg.Name, ResumeWindow: g.cfg.ResumeWindow, MemoryBytes: int(g.memory.forwarderBytes),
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

// attachForwarder joins the forwarder to the relay, as one more local endpoint.
func (g *Gateway) attachForwarder() {
	endpoint, pipe := g.forwarder.Endpoint(), new(link.Local)
	e := &local{gateway: g, instance: endpoint.Instance(), port: g.relay.Add(pipe.ToEndpoint(), "")}
	pipe.Relay = e.port

	// Its channels find their paths at Unlock, when the routes to it stand.
	endpoint.Lock()
	defer endpoint.Unlock()
	pipe.Endpoint = endpoint.Attach(pipe.ToRelay())
	g.mu.Lock()
	defer g.mu.Unlock()
	g.services.byInstance[e.instance] = e
	for _, x := range g.cfg.Expose {
		g.services.offer(e, x.Service, g.cfg.Name)
	}
}
