package gateway

import (
	"maps"
	"slices"

	"github.com/seamgate/seamgate/internal/handover"
	"github.com/seamgate/seamgate/internal/release"
	"github.com/seamgate/seamgate/membership"
)

// offer describes this gateway to one that would replace it.
func (g *Gateway) offer(format int) *handover.Offer {
	offer := &handover.Offer{
		Format: format, Node: g.cfg.Name, Cluster: g.cfg.Cluster, Boot: g.boot, Release: release.Version(),
		Instance: g.forwarder.Endpoint().Instance(), Sockets: g.forwarder.Status().Open, Uptime: g.seniority + g.uptime(),
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, node := range slices.Sorted(maps.Keys(g.peers)) {
		if p := g.peers[node]; node != g.cfg.Name && p.current != nil {
			b := p.current
			keys := b.KeyFingerprints
			if len(keys) == 0 {
				// Its metadata had no room for them, but it has been heard with ours.
				keys = g.keys.Load().Fingerprints()
			}
			offer.Members = append(offer.Members, handover.Member{
				Node: node, Boot: b.Boot, Address: b.Address, Release: b.Release, WireMin: int(b.WireMin), WireMax: int(b.WireMax),
				Transports: b.Transports, ShmPath: b.ShmPath, RCAddress: b.RCAddress, PeerReleases: b.PeerReleases,
				KeyFingerprints: keys, State: string(b.state), Linked: p.active() != nil,
			})
		}
	}
	for _, e := range g.services.byInstance {
		if e.link != nil {
			offer.Clients = append(offer.Clients, handover.Client{
				PID: e.pid, Release: e.release, WireMin: int(e.wire.Min), WireMax: int(e.wire.Max), Services: g.services.namesOf(e),
			})
		}
	}
	return offer
}

func gossipMember(m *handover.Member) membership.Member {
	return membership.Member{
		Node: m.Node, Boot: m.Boot, Address: m.Address, Release: m.Release, WireMin: uint16(m.WireMin), WireMax: uint16(m.WireMax),
		Transports: m.Transports, ShmPath: m.ShmPath, RCAddress: m.RCAddress, PeerReleases: m.PeerReleases, KeyFingerprints: m.KeyFingerprints,
	}
}
