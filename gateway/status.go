package gateway

import (
	"cmp"
	"maps"
	"os"
	"slices"

	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/control"
	"github.com/seamgate/seamgate/internal/release"
	"github.com/seamgate/seamgate/negotiate"
)

// Status describes the gateway as it is now.
func (g *Gateway) Status() admin.Status { return g.status(0) }

// StatusWithChannels is Status with a row for each end of a channel on this
// node, up to 1,000 for each endpoint.
func (g *Gateway) StatusWithChannels() admin.Status { return g.status(control.MaxRows) }

func (g *Gateway) status(maxRows int) admin.Status {
	s := g.ownStatus()
	g.describeEndpoints(&s, maxRows)
	return s
}

// ownStatus is the part of status for which no endpoint is asked.
func (g *Gateway) ownStatus() admin.Status {
	s := admin.Status{
		Node: g.cfg.Name, Boot: g.boot.String(), Release: release.Version(), PID: os.Getpid(), Cluster: g.cfg.Cluster,
		Wire: wireRange(g.cfg.Wire), LocalWire: wireRange(g.cfg.LocalWire), Listen: g.sockets.TCP.Addr().String(),
	}
	s.HTTP = g.sockets.HTTPAddress()
	s.RC = g.rc.status()
	s.Overload = g.overload()
	for _, seed := range g.cluster.Seeds() {
		s.Seeds = append(s.Seeds, admin.Seed{Address: seed.Address, Problem: seed.Problem})
	}
	forwarder := g.forwarder.Status()
	for _, f := range forwarder.Forwards {
		s.Forwards = append(s.Forwards, admin.Forward{Address: f.Address, Target: f.Target, Connections: f.Open, Failures: f.Failures, LastError: f.LastError})
	}
	for _, x := range forwarder.Exposes {
		s.Exposes = append(s.Exposes, admin.Expose{Service: x.Service, Backend: x.Backend, Connections: x.Open, Failures: x.Failures, LastError: x.LastError})
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	g.describePeers(&s)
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
			Wire: wireRange(wireOf(&b.Member)), Problem: cmp.Or(p.problem(), g.noTransport(p)), Address: b.Address, Keys: slices.Clone(b.KeyFingerprints),
		})
		if l := p.active(); l != nil {
			stats := l.Stats()
			s.Links = append(s.Links, admin.Link{
				Node: node, Boot: l.boot.String(), Transport: string(l.info.Transport), Wire: int(l.version),
				Encrypted: l.info.Encrypted, Reason: g.reasons(p, l.info.Transport), Key: l.key,
				RoundTripMicros: micros(l.pulse.lastRoundTrip()), Channels: l.port.Paths(), Reconnects: p.linkCount - 1,
				QueuedBytes: stats.QueuedBytes, CreditStalls: stats.CreditStalls, SentBytes: stats.SentBytes, ReceivedBytes: stats.ReceivedBytes,
			})
		}
	}
}

func wireRange(r negotiate.Range) admin.WireRange {
	return admin.WireRange{Min: int(r.Min), Max: int(r.Max)}
}
