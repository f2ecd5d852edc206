package gateway

import (
	"cmp"
	"maps"
	"os"
	"slices"

	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/release"
	"github.com/seamgate/seamgate/negotiate"
)

// Status describes the gateway as it is now.
func (g *Gateway) Status() admin.Status {
	s := admin.Status{
		Node: g.cfg.Name, Boot: g.boot.String(), Release: release.Version(), PID: os.Getpid(), Cluster: g.cfg.Cluster,
		Wire: wireRange(g.cfg.Wire), LocalWire: wireRange(g.cfg.LocalWire), Listen: g.sockets.tcp.Addr().String(),
	}
	s.RC = g.rc.status()
	s.Overload = g.overload()
	for _, seed := range g.cluster.Seeds() {
		s.Seeds = append(s.Seeds, admin.Seed{Address: seed.Address, Problem: seed.Problem})
	}
	for _, f := range g.forwarder.Status().Forwards {
		s.Forwards = append(s.Forwards, admin.Forward{Address: f.Address, Target: f.Target, Connections: f.Open})
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	g.describePeers(&s)
	g.describeServices(&s)
	for _, c := range g.carriers {
		reason := g.unavailable(c)
		s.Transports = append(s.Transports, admin.Transport{Name: string(c.transport()), Available: reason == "", Reason: reason})
	}
	for key, stranger := range g.strangers {
		s.Refused = append(s.Refused, admin.Refused{Node: key.node, Address: key.address, Problem: stranger.problem})
	}
	slices.SortFunc(s.Refused, func(a, b admin.Refused) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Address, b.Address))
	})
	return s
}

func (g *Gateway) describePeers(s *admin.Status) {
	for _, node := range slices.Sorted(maps.Keys(g.peers)) {
		p := g.peers[node]
		b := p.current
		if b == nil {
			continue
		}
		s.Members = append(s.Members, admin.Member{
			Node: node, Boot: b.Boot.String(), State: string(b.state), Release: b.Release,
			Wire: wireRange(wireOf(&b.Member)), Problem: p.problem(), Address: b.Address, Keys: slices.Clone(b.KeyFingerprints),
		})
		if l := p.active(); l != nil {
			s.Links = append(s.Links, admin.Link{
				Node: node, Boot: l.boot.String(), Transport: string(l.info.Transport), Wire: int(l.version),
				Encrypted: l.info.Encrypted, Reason: g.reasons(p, l.info.Transport), Key: l.key,
			})
		}
	}
}

func (g *Gateway) describeServices(s *admin.Status) {
	s.Services = slices.Sorted(maps.Keys(g.services.byName))
	for _, e := range g.services.byInstance {
		if e.link != nil {
			s.Clients = append(s.Clients, admin.Client{
				Instance: e.instance.String(), PID: e.pid, Release: e.release, Wire: int(e.version), Services: g.services.namesOf(e),
			})
		}
	}
	slices.SortFunc(s.Clients, func(a, b admin.Client) int {
		return cmp.Or(cmp.Compare(a.PID, b.PID), cmp.Compare(a.Instance, b.Instance))
	})
}

func wireRange(r negotiate.Range) admin.WireRange {
	return admin.WireRange{Min: int(r.Min), Max: int(r.Max)}
}
