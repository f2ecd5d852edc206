package mesh

import (
	"slices"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/gateway/internal/metrics"
	"github.com/seamgate/seamgate/gateway/internal/peers"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/link"
)

// Nodes describes every node, this one too, in order of name.
func (m *Mesh) Nodes() []peers.Node {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.table.Nodes()
}

// Describe adds the members, links, transports and refused nodes to a status.
func (m *Mesh) Describe(s *admin.Status) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, n := range m.table.Nodes() {
		s.Members = append(s.Members, admin.Member{
			Node: n.Node, Boot: n.Boot.String(), State: string(n.State), Release: n.Release, Problem: n.Problem,
			Wire: admin.WireRange{Min: int(n.WireMin), Max: int(n.WireMax)}, Address: n.Address, Keys: slices.Clone(n.KeyFingerprints),
		})
		if l := m.links[n.Active]; l != nil {
			stats := l.Stats()
			s.Links = append(s.Links, admin.Link{
				Node: n.Node, Boot: l.settled.Boot.String(), Transport: string(l.settled.Transport), Wire: int(l.settled.Version),
				Encrypted: l.encrypted, Reason: n.Reason, Key: l.settled.Key, Integrity: l.integrity, ChecksumErrors: m.past[n.Node].checksumErrors,
				RoundTripMicros: micros(n.RoundTrip), Channels: l.port.Paths(), Reconnects: n.LinksMade - 1,
				QueuedBytes: stats.QueuedBytes, CreditStalls: stats.CreditStalls, SentBytes: stats.SentBytes, ReceivedBytes: stats.ReceivedBytes,
			})
		}
	}
	self := m.table.Self()
	for _, transport := range fabric.Transports() {
		reason := self.Unavailable(transport)
		s.Transports = append(s.Transports, admin.Transport{Name: string(transport), Available: reason == "", Reason: reason})
	}
	for _, stranger := range m.table.Strangers() {
		s.Refused = append(s.Refused, admin.Refused{Node: stranger.Node, Address: stranger.Address, Problem: stranger.Problem})
	}
}

// Measure adds the peers and the refused handshakes to a sample.
func (m *Mesh) Measure(s *metrics.Sample) {
	s.HandshakeRefusals = m.reporter.refusalsByCause()
	s.ChecksumErrors = m.reporter.checksumErrors.Load()
	m.mu.Lock()
	defer m.mu.Unlock()
	running := make(map[string]link.Stats)
	for _, l := range m.links {
		sum := running[l.settled.Node]
		addTotals(&sum, l.Stats())
		running[l.settled.Node] = sum
	}
	for _, n := range m.table.Nodes() {
		if n.LinksMade == 0 {
			continue
		}
		sum := running[n.Node]
		addTotals(&sum, m.past[n.Node].Stats)
		p := metrics.Peer{Node: n.Node, Reconnects: n.LinksMade - 1, CreditStalls: sum.CreditStalls, SentBytes: sum.SentBytes, ReceivedBytes: sum.ReceivedBytes}
		p.ChecksumErrors = m.past[n.Node].checksumErrors
		if l := m.links[n.Active]; l != nil {
			p.Linked, p.RoundTrip, p.QueuedBytes = true, n.RoundTrip, l.Stats().QueuedBytes
		}
		s.Peers = append(s.Peers, p)
	}
}

func addTotals(sum *link.Stats, more link.Stats) {
	sum.SentBytes += more.SentBytes
	sum.ReceivedBytes += more.ReceivedBytes
	sum.CreditStalls += more.CreditStalls
}
