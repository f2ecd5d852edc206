package gateway

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/gateway/internal/accept"
	"github.com/seamgate/seamgate/internal/keyring"
	"github.com/seamgate/seamgate/membership"
	"github.com/seamgate/seamgate/negotiate"
)

const (
	// shmHeadStart keeps traffic on one host from starting on TCP. Unless the
	// peer is frozen, shm has its verdict long before.
	shmHeadStart = 200 * time.Millisecond
	// winnerHeadStart is how long a link waits for a dial that would replace it.
	winnerHeadStart = 100 * time.Millisecond

	minDialPause = 5 * time.Millisecond
	maxDialPause = 500 * time.Millisecond
	// maxUpgradePause separates the tries for a better transport than the one in use.
	maxUpgradePause = 5 * time.Second
	// refusalTime is how long a refusal answers for its peer before it is asked again.
	refusalTime = time.Second
	// A link that ends younger than this counts as a failed dial.
	steadyLinkAge = time.Second
)

// attempt is the dialling of one peer over one transport.
type attempt struct {
	cancel    context.CancelFunc // nil unless a dial is under way
	over      <-chan struct{}    // closed when that dial has ended
	answered  bool               // the dial has reached a boot of the node
	startedAt time.Duration
	retryAt   time.Duration
	failures  int
	failure   string
}

func (p *peer) attemptOver(t fabric.Transport) *attempt {
	a := p.attempts[t]
	if a == nil {
		a = new(attempt)
		p.attempts[t] = a
	}
	return a
}

func (p *peer) retryNow() {
	for _, a := range p.attempts {
		a.retryAt, a.failures = 0, 0
	}
}

// abandonDials ends the dials that would wait on a boot that has been replaced.
func (p *peer) abandonDials() {
	for _, a := range p.attempts {
		if a.cancel != nil && !a.answered {
			a.cancel()
		}
	}
}

// dialAsNeeded dials every transport that would be better than what p has. Links
// are made on demand, and from then on kept for as long as the node is alive.
func (g *Gateway) dialAsNeeded(p *peer, now time.Duration) {
	active := p.active()
	kept := p.linkCount > 0 && p.current.state == membership.Alive && p.refusal == ""
	if !kept && now >= p.neededUntil && active == nil || g.refusing(p) {
		return
	}
	for _, c := range g.carriers {
		t := c.transport()
		if active != nil && !t.Better(active.info.Transport) {
			return
		}
		if g.obstacle(c, p.current) != "" {
			continue
		}
		a := p.attemptOver(t)
		if a.cancel == nil && now >= a.retryAt {
			g.startDial(p, c, a)
		}
		if t == fabric.Shm && a.cancel != nil && a.failures == 0 && now-a.startedAt < shmHeadStart {
			return
		}
	}
}

// awaitOwnDial holds back the verdict on a link from node while this gateway has
// a dial under way that would win. Otherwise every channel would resume twice.
func (g *Gateway) awaitOwnDial(node string, t fabric.Transport) {
	var over <-chan struct{}
	g.mu.Lock()
	if p := g.peers[node]; p != nil && g.cfg.Name < node {
		over = p.attemptOver(t).over
	}
	g.mu.Unlock()
	if over != nil {
		select {
		case <-over:
		case <-time.After(winnerHeadStart):
		}
	}
}

func (g *Gateway) refusing(p *peer) bool {
	return p.refusal != "" && g.uptime()-p.refusedAt < refusalTime
}

func (g *Gateway) startDial(p *peer, c carrier, a *attempt) {
	ctx, cancel := context.WithTimeout(g.life, accept.HandshakeTime)
	m := p.current.Member
	a.cancel, a.over, a.answered, a.startedAt = cancel, ctx.Done(), false, g.uptime()
	g.work.Go(func() {
		l, err := g.dialPeer(ctx, c, &m, a)
		abandoned := errors.Is(ctx.Err(), context.Canceled)
		cancel()
		g.update(func() {
			a.cancel = nil
			if err != nil && !abandoned && p.current.Boot == m.Boot {
				g.dialFailed(p, a, err)
			}
			g.tend(p)
		})
		g.servePeer(l)
	})
}

func (g *Gateway) dialPeer(ctx context.Context, c carrier, m *membership.Member, a *attempt) (*peerLink, error) {
	raw, err := c.dial(ctx, m)
	if err != nil {
		raw.lease.end()
		return nil, err
	}
	dialled := ""
	if c.transport() == fabric.TCP {
		dialled = m.Address
	}
	result, err := negotiate.Dial(ctx, raw, g.handshakeConfig(negotiate.RoleGateway, func(ctx context.Context, answer negotiate.Identity) error {
		if answer.Node != m.Node {
			return fmt.Errorf("node %s answers in place of node %s", answer.Node, m.Node)
		}
		g.mu.Lock()
		a.answered = true
		g.mu.Unlock()
		if err := raw.lease.admit(negotiate.RoleGateway); err != nil {
			return err
		}
		return g.claim(ctx, answer, dialled)
	}))
	if err != nil {
		raw.discard()
		return nil, err
	}
	return g.addLink(raw, result, true), nil
}

func (g *Gateway) dialFailed(p *peer, a *attempt, err error) {
	var refusal *negotiate.Refusal
	if errors.As(err, &refusal) && refusal.Peer.Node == p.node && refusal.Cause != negotiate.CauseOther {
		g.noteRefusal(refusal)
	} else if errors.Is(err, keyring.ErrNoSharedKey) {
		g.noteWrongKey(p.node, "node "+p.node+": "+err.Error())
	} else {
		g.log.Debug("a dial failed", zap.String("node", p.node), zap.Error(err))
	}
	a.failure = err.Error()
	g.backOff(p, a)
}

func (g *Gateway) backOff(p *peer, a *attempt) {
	longest := maxDialPause
	if len(p.links) > 0 {
		longest = maxUpgradePause
	}
	pause := min(minDialPause<<min(a.failures, 16), longest)
	a.failures++
	a.retryAt = g.uptime() + pause
	if pause < choreInterval {
		time.AfterFunc(pause, func() { g.update(func() { g.tend(p) }) })
	}
}

// reasons says, for each transport better than t, why p is not linked over it.
// With an empty t it speaks of all.
func (g *Gateway) reasons(p *peer, t fabric.Transport) string {
	var parts []string
	for _, c := range g.carriers {
		if c.transport() == t {
			break
		}
		text := g.obstacle(c, p.current)
		if text == "" {
			text = p.attemptOver(c.transport()).failure
		}
		if text == "" {
			text = "being dialled"
		}
		parts = append(parts, string(c.transport())+": "+text)
	}
	return strings.Join(parts, "; ")
}
