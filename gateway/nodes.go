package gateway

import (
	"context"
	"slices"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/gateway/internal/peers"
	"github.com/seamgate/seamgate/gateway/internal/takeover"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/handover"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/keyring"
	"github.com/seamgate/seamgate/internal/release"
	"github.com/seamgate/seamgate/internal/rundir"
	"github.com/seamgate/seamgate/membership"
	"github.com/seamgate/seamgate/negotiate"
)

// Ping measures the round trip to a node, and makes the link if there is none.
func (g *Gateway) Ping(ctx context.Context, node string) (admin.Pong, error) {
	if node == g.cfg.Name {
		return admin.Pong{Node: node, Transport: "local", Wire: int(g.cfg.Wire.Max)}, nil
	}
	return g.mesh.Ping(ctx, node)
}

// Forget drops a node that is gone for good, so that it is no longer listed or
// looked for. It may still join again.
func (g *Gateway) Forget(node string) error { return g.mesh.Forget(node) }

// describeSelf returns a new boot with those settings.
func describeSelf(cfg *Config, keys *keyring.Ring) (peers.Self, error) {
	policy, err := negotiate.ParsePolicy(cfg.PeerReleases)
	m := membership.Member{
		Node: cfg.Name, Boot: ident.New(), Release: release.Version(), WireMin: uint16(cfg.Wire.Min), WireMax: uint16(cfg.Wire.Max),
		PeerReleases: policy.String(), KeyFingerprints: keys.Fingerprints(), Catalogue: true,
	}
	for _, t := range cfg.Transports {
		m.Transports = append(m.Transports, string(t))
	}
	if slices.Contains(cfg.Transports, fabric.Shm) {
		m.ShmPath = rundir.LinkSocket(cfg.Dir)
	}
	return peers.Self{Member: m, Cluster: cfg.Cluster, Policy: policy, ResumeWindow: cfg.ResumeWindow}, err
}

// join starts gossip. The members of a gateway that was taken over are known
// from the start, so that channels can be routed at once and with no seed.
func (g *Gateway) join(inherited []handover.Member) (err error) {
	for i := range inherited {
		m := &inherited[i]
		g.mesh.Inherit(takeover.GossipMember(m), membership.State(m.State), m.Linked)
	}
	g.cluster, err = g.mesh.Join(g.cfg.Join, g.sockets.UDP)
	return err
}
