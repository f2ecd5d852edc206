package gateway

import (
	"github.com/seamgate/seamgate/internal/handover"
)

// offer describes this gateway to one that would replace it.
func (g *Gateway) offer() *handover.Offer {
	self := g.mesh.Self()
	offer := &handover.Offer{
		Node: self.Node, Cluster: self.Cluster, Boot: self.Boot, Release: self.Release,
		Instance: g.forwarder.Endpoint().Instance(), Sockets: g.forwarder.Status().Open, Uptime: self.Seniority + g.uptime(),
		Catalogue: g.catalogue.Snapshot(),
	}
	if a := g.host.advertised; a.Own {
		offer.OwnAddress = a.Address.String()
	}
	for _, n := range g.mesh.Nodes() {
		if n.Node == self.Node {
			continue
		}
		keys := n.KeyFingerprints
		if len(keys) == 0 {
			// Its metadata had no room for them, but it has been heard with ours.
			keys = self.KeyFingerprints
		}
		offer.Members = append(offer.Members, handover.Member{
			Node: n.Node, Boot: n.Boot, Address: n.Address, Release: n.Release, WireMin: int(n.WireMin), WireMax: int(n.WireMax),
			Transports: n.Transports, ShmPath: n.ShmPath, RCAddress: n.RCAddress, PeerReleases: n.PeerReleases,
			KeyFingerprints: keys, State: string(n.State), Linked: n.Active != 0,
		})
	}
	for _, c := range g.registry.Clients() {
		offer.Clients = append(offer.Clients, handover.Client{
			PID: c.PID, Release: c.Release, WireMin: int(c.Wire.Min), WireMax: int(c.Wire.Max), Services: c.Services,
		})
	}
	return offer
}
