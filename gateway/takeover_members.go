package gateway

import (
	"maps"
	"slices"

	"github.com/seamgate/seamgate/gateway/internal/takeover"
	"github.com/seamgate/seamgate/internal/handover"
	"github.com/seamgate/seamgate/internal/release"
	"github.com/seamgate/seamgate/membership"
)

// This file has all that a takeover reads or writes of peers and services.

// offer describes this gateway to one that would replace it.
func (g *Gateway) offer() *handover.Offer {
	offer := &handover.Offer{
		Node: g.cfg.Name, Cluster: g.cfg.Cluster, Boot: g.boot, Release: release.Version(),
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

// inheritMembers makes the predecessor's members known before gossip
// starts, so that channels can be routed at once and with no seed.
func (g *Gateway) inheritMembers(members []handover.Member) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for i := range members {
		m := &members[i]
		b := &boot{Member: takeover.GossipMember(m), state: membership.State(m.State), gossiped: len(m.Transports) > 0, inherited: true}
		p := g.peerOf(m.Node)
		if p.current = b; m.Linked {
			p.neededUntil = needTime
		}
	}
}

// meetMembers dials the inherited members that are needed, and has gossip contact all that have not left.
func (g *Gateway) meetMembers(members []handover.Member) {
	g.update(func() {
		for _, p := range g.peers {
			g.tend(p)
		}
	})
	for _, m := range members {
		if membership.State(m.State) != membership.Left {
			g.cluster.Introduce(m.Address)
		}
	}
}

// candidate describes this gateway, which has not started, for a takeover.
func (g *Gateway) candidate() *takeover.Candidate {
	return &takeover.Candidate{
		Self: g.member(), Cluster: g.cfg.Cluster, LocalWire: g.cfg.LocalWire, Sockets: socketsConfig(&g.cfg),
		Forwarder: g.forwarderConfig(), Log: g.log, Mismatch: g.mismatch,
		CheckAddress: func() error { return checkAdvertise(&g.cfg) },
	}
}
