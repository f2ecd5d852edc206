package gateway

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/gateway/internal/forward"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
)

var _ admin.Cutter = (*Gateway)(nil)

// Connections lists the forwarded and exposed connections, also those of routes
// that are no longer configured.
func (g *Gateway) Connections() admin.Connections {
	return admin.Connections{Connections: describeConnections(g.forwarder.Connections())}
}

// Cut resets connections at both ends. A far end that cannot be reached is reset
// when it can, or at the end of the resume window.
func (g *Gateway) Cut(req admin.CutRequest) (result admin.Cut, err error) {
	var target ident.Target
	if req.Target != "" {
		if target, err = ident.ParseTarget(req.Target); err != nil {
			return result, err
		}
	}
	if req.Drained && !g.router.Draining() {
		return result, errors.New("the drain was cancelled, or the gateway replaced, so nothing was cut")
	}
	wanted := make(map[string]bool)
	for _, id := range req.IDs {
		wanted[id] = true
	}
	cut, err := g.forwarder.Cut(func(c *forward.Connection) bool {
		reached := c.Node != "" && target == ident.Target{Service: c.Target.Service, Node: c.Node}
		return req.Drained || reached || c.Target == target || c.Target.Service == req.Service || len(wanted) > 0 && wanted[connectionID(c.ID)]
	})
	if err != nil {
		return result, err
	}
	if req.Drained {
		result.Channels = g.relay.AbortAll(fmt.Sprintf("node %s has drained, and cut what was still open", g.cfg.Name))
	}
	result.Connections = describeConnections(cut)
	for _, c := range result.Connections {
		delete(wanted, c.ID)
	}
	result.Unknown = slices.Sorted(maps.Keys(wanted))
	if len(cut)+result.Channels > 0 {
		g.log.Info("the operator has cut connections", zap.Int("connections", len(cut)), zap.Int("channels", result.Channels))
	}
	return result, nil
}

func connectionID(id uint64) string { return fmt.Sprintf("%016x", id) }

func describeConnections(all []forward.Connection) []admin.Connection {
	states := map[channel.Phase]string{
		channel.Connecting: admin.Connecting, channel.Flowing: admin.Open, channel.Resuming: admin.Resuming, channel.Ended: admin.Closing,
	}
	rows := make([]admin.Connection, len(all))
	for i, c := range all {
		rows[i] = admin.Connection{
			ID: connectionID(c.ID), Kind: admin.Forwarded, Address: c.Address, Origin: c.Origin, Target: c.Target.String(), Node: c.Node,
			State: states[c.Phase], Removed: c.Removed, AgeSeconds: float64(c.Age.Milliseconds()) / 1000,
			SentBytes: c.SentBytes, ReceivedBytes: c.ReceivedBytes,
		}
		if c.Exposed {
			rows[i].Kind = admin.Exposed
		}
		if c.Client.IsValid() {
			rows[i].Client = c.Client.String()
		}
	}
	return rows
}
