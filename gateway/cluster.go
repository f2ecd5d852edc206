package gateway

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/internal/release"
	"github.com/seamgate/seamgate/internal/rundir"
	"github.com/seamgate/seamgate/membership"
	"github.com/seamgate/seamgate/negotiate"
)

func (g *Gateway) joinCluster() error {
	// The lock holds back the first events until g.cluster is set.
	g.mu.Lock()
	defer g.mu.Unlock()
	self := g.member()
	g.peerOf(self.Node).current = &boot{Member: self, state: membership.Alive, gossiped: true}
	var err error
	g.cluster, err = membership.Start(membership.Config{
		Self: self, Cluster: g.cfg.Cluster, Seeds: g.cfg.Join, Packets: g.sockets.UDP, Keys: g.keys.Load().GossipKeys(),
		Screen: g.screen, Log: g.log.Named("gossip"),
		OnEvent: func(e membership.Event) { g.update(func() { g.hear(e) }) },
	})
	return err
}

// member returns what this boot tells the cluster.
func (g *Gateway) member() membership.Member {
	m := membership.Member{
		Node: g.cfg.Name, Boot: g.boot, Address: g.address, Release: release.Version(),
		WireMin: uint16(g.cfg.Wire.Min), WireMax: uint16(g.cfg.Wire.Max),
		PeerReleases: g.rules.Load().policy.String(), KeyFingerprints: g.keys.Load().Fingerprints(), RCAddress: g.rc.address(),
	}
	for _, t := range g.cfg.Transports {
		m.Transports = append(m.Transports, string(t))
	}
	if slices.Contains(g.cfg.Transports, fabric.Shm) {
		m.ShmPath = rundir.LinkSocket(g.cfg.Dir)
	}
	return m
}

func wireOf(m *membership.Member) negotiate.Range {
	return negotiate.Range{Min: compat.Version(m.WireMin), Max: compat.Version(m.WireMax)}
}

// screen gives the reason for a seed of another cluster or key, where gossip
// would only see a closed connection.
func (g *Gateway) screen(ctx context.Context, address string) error {
	_, err := g.probe(ctx, address)
	var refusal *negotiate.Refusal
	if errors.As(err, &refusal) {
		g.update(func() { g.noteRefusal(refusal) })
	}
	return err
}

// hear takes gossip's news of a boot.
func (g *Gateway) hear(e membership.Event) {
	p := g.peerOf(e.Member.Node)
	b := p.find(e.Member.Boot)
	if e.State != membership.Alive {
		if b != nil {
			g.mourn(p, b, e.State)
		}
		return
	}
	if b == nil {
		b = p.addRival(e.Member.Boot)
	}
	if b == p.current && b.state != membership.Alive {
		g.log.Info("node is back", zap.String("node", p.node))
	}
	if b == p.current && b.gossiped && reloaded(&b.Member, &e.Member) {
		p.refusal = ""
	}
	b.Member, b.state, b.gossiped, b.inherited = e.Member, membership.Alive, true, false
	if mismatch := g.mismatch(&b.Member); mismatch != b.mismatch {
		if b.mismatch = mismatch; mismatch != "" {
			g.log.Error("no link to a node is possible", zap.String("node", p.node), zap.String("problem", mismatch))
		}
	}
	if b == p.current {
		p.retryNow()
	}
	g.tend(p)
}

// mourn drops the links of a boot that has left or died. It bars no redial:
// gossip may be wrong.
func (g *Gateway) mourn(p *peer, b *boot, state membership.State) {
	if b != p.current {
		p.dropRival(b)
		return
	}
	if b.state == membership.Alive {
		g.log.Info("node is gone", zap.String("node", p.node), zap.String("boot", b.Boot.Short()), zap.String("state", string(state)))
		b.goneAt = g.uptime()
	}
	b.state = state
	p.closeLinks(fmt.Errorf("gossip says that boot %s is %s", b.Boot.Short(), state))
	g.tend(p)
}

// mismatch foretells, from gossip's data, why a handshake with m would fail.
func (g *Gateway) mismatch(m *membership.Member) string {
	if m.Node == g.cfg.Name {
		return ""
	}
	theirs := negotiate.Identity{Cluster: g.cfg.Cluster, Node: m.Node, Boot: m.Boot, Release: m.Release, Wire: wireOf(m), Address: m.Address}
	// A policy that this release cannot read is left to the handshake.
	theirPolicy, _ := negotiate.ParsePolicy(m.PeerReleases)
	if err := negotiate.Check(g.identity(negotiate.RoleGateway), theirs, g.rules.Load().policy, theirPolicy); err != nil {
		return err.Error()
	}
	return g.transportMismatch(m)
}

func (g *Gateway) transportMismatch(m *membership.Member) string {
	for _, t := range g.cfg.Transports {
		if slices.Contains(m.Transports, string(t)) {
			return ""
		}
	}
	return fmt.Sprintf("node %s allows the transports %v and node %s allows %v: add one that they share to --transports",
		g.cfg.Name, g.cfg.Transports, m.Node, m.Transports)
}
