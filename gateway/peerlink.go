package gateway

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/gateway/internal/relay"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/link"
	"github.com/seamgate/seamgate/negotiate"
)

var errSuperseded = errors.New("a better link is up")

// peerLink is a link to another gateway. It implements link.Handler.
type peerLink struct {
	*link.Link
	port    *relay.Port
	info    fabric.Info
	node    string
	boot    ident.ID
	version compat.Version
	key     string // the fingerprint that both ends proved
	dialler string // the node that made it
	lease   *lease
	upAt    time.Duration
	pulse   pulse
}

func (l *peerLink) Frame(f *compat.Frame) {
	if f.Path != 0 {
		l.port.Frame(f)
	} else if f.Kind == compat.Pong {
		l.pulse.answered(f.Offset)
	}
}

func (l *peerLink) Repay()    { l.port.Repay() }
func (l *peerLink) EndBatch() { l.port.EndBatch() }

// beats reports whether l, the newer, is to be kept in place of old. Both ends
// judge alike, so when they dial at once they keep the same link.
func (l *peerLink) beats(old *peerLink) bool {
	if l.info.Transport != old.info.Transport {
		return l.info.Transport.Better(old.info.Transport)
	}
	return l.dialler <= old.dialler
}

// addLink puts a negotiated link to use. The caller must go on to servePeer.
func (g *Gateway) addLink(raw rawLink, result negotiate.Result, dialled bool) *peerLink {
	l := &peerLink{
		Link: link.New(raw.Link, result.Codec, dialled, &g.queues), info: raw.Info(), lease: raw.lease, upAt: g.uptime(),
		node: result.Peer.Node, boot: result.Peer.Boot, version: result.Version, key: result.KeyFingerprint, dialler: result.Peer.Node,
	}
	if dialled {
		l.dialler = g.cfg.Name
	}
	l.port = g.relay.Add(l.Link, l.node)
	g.update(func() {
		p := g.peers[l.node]
		if p == nil || p.current == nil || p.current.Boot != l.boot {
			l.Close(errors.New("another boot has taken the node's place"))
			return
		}
		if cause := g.barred(l, result.Peer.Release); cause != nil {
			l.Close(cause)
			return
		}
		g.rank(p, l)
		g.tend(p)
	})
	return l
}

func (g *Gateway) rank(p *peer, l *peerLink) {
	p.refusal, p.attemptOver(l.info.Transport).failure = "", ""
	p.linkCount++
	p.traffic.begin(l)
	active := p.active()
	if active == nil || l.beats(active) {
		p.closeLinks(errSuperseded)
		p.links = []*peerLink{l}
		g.log.Info("link is up", zap.String("node", l.node), zap.String("transport", string(l.info.Transport)), zap.Uint16("wire", uint16(l.version)))
		return
	}
	for _, other := range p.links[1:] {
		other.Close(errSuperseded)
	}
	p.links = []*peerLink{active, l}
	g.work.Go(func() { g.challenge(active, l) })
}

// challenge settles between the link in use and a lesser one. The peer may have
// dialled that because the first is dead at its end, so the first must answer.
func (g *Gateway) challenge(active, standby *peerLink) {
	ctx, cancel := context.WithTimeout(g.life, challengeTime)
	defer cancel()
	if _, err := active.ping(ctx); err == nil {
		standby.Close(errSuperseded)
	} else if standby.Err() == nil {
		active.Close(fmt.Errorf("the peer made another link, and this one did not answer: %w", err))
	}
}

// servePeer relays what l brings until it ends. A nil link is ignored.
func (g *Gateway) servePeer(l *peerLink) {
	if l == nil {
		return
	}
	cause := g.runLink(l.Link, l)
	l.lease.end()
	g.update(func() {
		if p := g.peers[l.node]; p != nil {
			g.removeLink(p, l, cause)
		}
	})
	l.port.Close(fmt.Sprintf("the link between nodes %s and %s ended", g.cfg.Name, l.node))
}

func (g *Gateway) removeLink(p *peer, l *peerLink, cause error) {
	p.traffic.end(l)
	wasActive := p.active() == l
	p.links = slices.DeleteFunc(p.links, func(other *peerLink) bool { return other == l })
	if !errors.Is(cause, errSuperseded) && !errors.Is(cause, errStopping) {
		g.log.Info("link is down", zap.String("node", l.node), zap.String("transport", string(l.info.Transport)), zap.Error(cause))
	}
	if wasActive {
		a := p.attemptOver(l.info.Transport)
		a.failure = "the link failed: " + cause.Error()
		if g.uptime()-l.upAt >= steadyLinkAge {
			p.retryNow()
		} else {
			g.backOff(p, a)
		}
	}
	g.tend(p)
}

// peerLinks returns the links to other gateways, those that stand by too.
func (g *Gateway) peerLinks() []*peerLink {
	g.mu.Lock()
	defer g.mu.Unlock()
	var links []*peerLink
	for _, p := range g.peers {
		links = append(links, p.links...)
	}
	return links
}
