package gateway

import (
	"go.uber.org/zap"

	"github.com/seamgate/seamgate/internal/admin"
)

// Drain has the gateway refuse new channels, in either direction, or take them
// again. Open channels go on, and may resume. It returns what is still open.
func (g *Gateway) Drain(draining bool) admin.Drain {
	if g.router.SetDraining(draining) {
		g.log.Info("draining has changed", zap.Bool("draining", draining))
		g.catalogue.OffersChanged()
	}
	g.forwarder.SetDraining(draining)
	return g.Draining()
}

// Draining returns what is open.
func (g *Gateway) Draining() admin.Drain {
	return admin.Drain{Draining: g.router.Draining(), Channels: g.relay.Stats().Paths, Sockets: g.forwarder.Status().Open}
}
