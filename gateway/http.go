package gateway

import (
	"context"
	"errors"
	"slices"

	"github.com/seamgate/seamgate/gateway/internal/httpapi"
	"github.com/seamgate/seamgate/gateway/internal/peers"
	"github.com/seamgate/seamgate/internal/admin"
)

// serveHTTP starts the servers of the admin socket and of --http.
func (g *Gateway) serveHTTP() {
	g.admin = httpapi.NewAdmin(g.sockets.Admin, g.acceptor, g, g.log.Named("admin"))
	g.work.Go(g.admin.Serve)
	if g.sockets.HTTP == nil {
		return
	}
	monitor := httpapi.Monitor{Sample: g.sample, Ready: g.readiness, Health: func() {
		// These take the locks that all routing needs, so a stuck gateway fails its probe.
		g.relay.Stats()
		g.registry.Services()
		g.mesh.Self()
	}}
	monitor.Backends = func() []admin.Probe { return g.ProbeBackends(context.Background()) }
	g.work.Go(func() { monitor.Serve(g.sockets.HTTP, g.acceptor, g.log.Named("http")) })
}

// readiness asks nothing of peers: nodes that waited for each other would never
// start. A gateway that has been taken over speaks for its successor.
func (g *Gateway) readiness() error {
	switch {
	case g.router.Draining():
		return errors.New("the gateway is draining")
	case g.life.Err() != nil && g.Successor() == nil:
		return peers.ErrStopping
	case g.life.Err() == nil:
		return g.host.readiness()
	}
	return nil
}

func (c Config) checkHTTP(p *problems) {
	if c.HTTP == "" {
		return
	}
	_, port, err := checkHostPort(c.HTTP)
	p.unless(err == nil, "http", "%q is not HOST:PORT, such as 127.0.0.1:9470, or :9470 for every interface", c.HTTP)
	taken := c.HTTP == c.Listen || slices.ContainsFunc(c.Forward, func(f Forward) bool { return f.Address == Address{"tcp", c.HTTP} })
	p.unless(port == 0 || !taken, "http", "%q is listened on twice: give each listener an address of its own", c.HTTP)
}
