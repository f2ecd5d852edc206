package gateway

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/membership"
	"github.com/seamgate/seamgate/negotiate"
)

const (
	// challengeTime is how long an incumbent has to answer. If it was only slow,
	// it gets its name back at the next check.
	challengeTime = 400 * time.Millisecond
	// rivalProbeTime bounds a probe of a rival, and rivalPause separates two.
	rivalProbeTime = 2 * time.Second
	rivalPause     = time.Second
)

// probe asks who answers at a gateway's address. It always goes over TCP, whose
// port is open for gossip whatever --transports says.
func (g *Gateway) probe(ctx context.Context, address string) (negotiate.Identity, error) {
	raw, err := g.dialTCP(ctx, address)
	if err != nil {
		raw.lease.end()
		return negotiate.Identity{}, err
	}
	defer raw.discard()
	result, err := negotiate.Dial(ctx, raw, g.handshakeConfig(negotiate.RoleProbe, nil))
	return result.Peer, err
}

// claim makes a boot that has just answered its node's current one, or returns
// why it cannot be. dialled is the address at which it answered, if any.
//
// Boot ids have no order, so the incumbent is asked too. If both answer, the one
// that has run longer keeps the name: every node then decides alike, in
// whichever order it met the two.
func (g *Gateway) claim(ctx context.Context, newcomer negotiate.Identity, dialled string) error {
	if newcomer.Node == g.cfg.Name {
		return g.claimOwnName(newcomer)
	}
	g.mu.Lock()
	p := g.peerOf(newcomer.Node)
	incumbent := p.current
	contested := incumbent != nil && incumbent.Boot != newcomer.Boot && incumbent.state == membership.Alive && incumbent.Address != dialled
	var rival membership.Member
	if contested {
		rival = incumbent.Member
	}
	g.mu.Unlock()

	if contested {
		challenge, cancel := context.WithTimeout(ctx, challengeTime)
		answer, err := g.probe(challenge, rival.Address)
		cancel()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err == nil && answer.Boot == rival.Boot && (answer.Uptime >= newcomer.Uptime || rival.Address == newcomer.Address) {
			return nameTaken(answer, newcomer, newcomer)
		}
	}
	g.update(func() { g.seat(newcomer) })
	return nil
}

func (g *Gateway) claimOwnName(other negotiate.Identity) error {
	self := g.identity(negotiate.RoleGateway)
	switch {
	case other.Boot == g.boot:
		return errors.New("the address leads back to the gateway that dialled it")
	case other.Uptime > self.Uptime:
		return nameTaken(other, self, other)
	}
	return nameTaken(self, other, other)
}

func nameTaken(incumbent, newcomer, peer negotiate.Identity) *negotiate.Refusal {
	refusal := negotiate.NameTaken(incumbent, newcomer)
	refusal.Peer, refusal.Authentic = peer, true
	return refusal
}

// seat makes the boot of a handshake the current one.
func (g *Gateway) seat(id negotiate.Identity) {
	p := g.peerOf(id.Node)
	b := p.find(id.Boot)
	if b == nil {
		b = p.addRival(id.Boot)
		b.Address, b.Release, b.WireMin, b.WireMax = id.Address, id.Release, uint16(id.Wire.Min), uint16(id.Wire.Max)
	}
	if !b.gossiped || b.state != membership.Alive {
		g.cluster.Introduce(id.Address)
	}
	if b.seenAt = g.uptime(); !b.gossiped {
		b.state = membership.Alive
	}
	if b != p.current {
		g.adopt(p, b)
	}
}

// adopt turns from a node's current boot to b, one of its rivals.
func (g *Gateway) adopt(p *peer, b *boot) {
	p.dropRival(b)
	fields := []zap.Field{zap.String("node", p.node), zap.String("boot", b.Boot.Short()), zap.String("release", b.Release), zap.Stringer("wire", wireOf(&b.Member))}
	if old := p.current; old == nil {
		g.log.Info("node has joined", fields...)
	} else {
		g.log.Info("node has restarted", fields...)
		p.closeLinks(fmt.Errorf("boot %s has taken the place of boot %s", b.Boot.Short(), old.Boot.Short()))
		if old.state == membership.Alive && old.gossiped && old.Address != b.Address {
			old.checkAt = g.uptime() + rivalPause
			p.keepRival(old)
		}
	}
	p.current, p.refusal = b, ""
	p.abandonDials()
	p.retryNow()
}

// checkRival finds out whether a boot that gossip calls alive is there.
func (g *Gateway) checkRival(p *peer, rival *boot, address string) {
	ctx, cancel := context.WithTimeout(g.life, rivalProbeTime)
	defer cancel()
	answer, err := g.probe(ctx, address)
	answered := err == nil
	if answered && answer.Node == p.node && answer.Boot != g.boot {
		err = g.claim(g.life, answer, address)
	}
	g.update(func() {
		rival.checking, rival.checkAt, rival.outranks = false, g.uptime()+rivalPause, ""
		var refusal *negotiate.Refusal
		if answered && errors.As(err, &refusal) {
			g.noteRefusal(refusal)
			if p.node == g.cfg.Name && answer.Uptime > g.seniority+g.uptime() {
				rival.outranks = refusal.Text
			}
		}
		if answered && answer.Boot != rival.Boot {
			p.dropRival(rival) // stale gossip: another boot has its address
		}
		g.tend(p)
	})
}
