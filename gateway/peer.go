package gateway

import (
	"cmp"
	"slices"
	"time"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/membership"
)

const (
	// maxRivals bounds the other boots that are tracked for one node. One more
	// replaces the oldest.
	maxRivals = 8
	// maxGoneNodes bounds the nodes that are remembered as dead or left. One more
	// pushes out the longest gone.
	maxGoneNodes = 256
	// unconfirmedTime is how long a boot counts as alive on a handshake alone,
	// with no link and no word from gossip.
	unconfirmedTime = 10 * time.Second
)

// boot is a process that claims a node's name. Times are the gateway's uptime.
type boot struct {
	membership.Member
	state membership.State
	// gossiped is false while Member has only what a handshake tells.
	gossiped bool
	// inherited is true while that gossip is only a predecessor's word.
	inherited bool
	seenAt    time.Duration // at a handshake
	goneAt    time.Duration
	mismatch  string

	// Of a rival.
	checking bool
	checkAt  time.Duration
	// outranks is set if a rival of this very gateway has the better claim.
	outranks string
}

// peer is what a gateway knows of a node. The gateway's lock guards it.
type peer struct {
	node string
	// current is the boot that links go to. rivals are others that gossip calls
	// alive: one just started, one just ended, or a duplicate.
	current *boot
	rivals  []*boot

	// links[0] carries new paths. Any other stands by while that is challenged.
	links     []*peerLink
	linkCount uint64 // ever made
	traffic   traffic
	attempts  map[fabric.Transport]*attempt
	// neededUntil keeps dials going for a request that waits.
	neededUntil time.Duration
	// waiting is what such requests are told, until waitingUntil.
	waiting      string
	waitingUntil time.Duration

	// refusal is the last handshake's reason for saying no.
	refusal   string
	refusedAt time.Duration
}

func (g *Gateway) peerOf(node string) *peer {
	p := g.peers[node]
	if p == nil {
		p = &peer{node: node, attempts: make(map[fabric.Transport]*attempt)}
		g.peers[node] = p
	}
	return p
}

// forget drops what is known of a node that has no link.
func (g *Gateway) forget(p *peer) {
	p.abandonDials()
	p.neededUntil = 0
	delete(g.peers, p.node)
	g.cluster.Forget(p.node)
}

func (g *Gateway) forgetLongestGone() {
	if len(g.peers) <= maxGoneNodes {
		return
	}
	var gone []*peer
	for _, p := range g.peers {
		if p.current != nil && p.current.state != membership.Alive && len(p.links) == 0 && len(p.rivals) == 0 {
			gone = append(gone, p)
		}
	}
	slices.SortFunc(gone, func(a, b *peer) int { return cmp.Compare(a.current.goneAt, b.current.goneAt) })
	for _, p := range gone[:max(len(gone)-maxGoneNodes, 0)] {
		g.forget(p)
	}
}

func (p *peer) find(id ident.ID) *boot {
	if p.current != nil && p.current.Boot == id {
		return p.current
	}
	if i := slices.IndexFunc(p.rivals, func(b *boot) bool { return b.Boot == id }); i >= 0 {
		return p.rivals[i]
	}
	return nil
}

func (p *peer) addRival(id ident.ID) *boot {
	b := &boot{Member: membership.Member{Node: p.node, Boot: id}, state: membership.Alive}
	p.keepRival(b)
	return b
}

func (p *peer) keepRival(b *boot) {
	p.rivals = append(p.rivals[max(len(p.rivals)+1-maxRivals, 0):], b)
}

func (p *peer) dropRival(b *boot) {
	p.rivals = slices.DeleteFunc(p.rivals, func(other *boot) bool { return other == b })
}

func (p *peer) active() *peerLink {
	if len(p.links) == 0 {
		return nil
	}
	return p.links[0]
}

func (p *peer) closeLinks(cause error) {
	for _, l := range p.links {
		l.Close(cause)
	}
	p.links = nil
}

// problem says why no link to the node is possible, or is empty.
func (p *peer) problem() string {
	for _, b := range p.rivals {
		if b.outranks != "" {
			return b.outranks
		}
	}
	switch {
	case len(p.links) > 0:
		return ""
	case p.refusal != "":
		return p.refusal
	}
	return p.current.mismatch
}

// tend starts whatever p is due: a change of boot, a probe or a dial.
func (g *Gateway) tend(p *peer) {
	if g.life.Err() != nil || g.peers[p.node] != p {
		return
	}
	now, b := g.uptime(), p.current
	if b != nil && (!b.gossiped || b.inherited) && b.state == membership.Alive && len(p.links) == 0 && now-b.seenAt > unconfirmedTime {
		b.state, b.goneAt = membership.Dead, now
	}
	if len(p.rivals) > 0 && (b == nil || b.state != membership.Alive && len(p.links) == 0) {
		g.adopt(p, p.rivals[len(p.rivals)-1])
	}
	if p.current == nil {
		delete(g.peers, p.node)
		return
	}
	for _, rival := range p.rivals {
		if !rival.checking && now >= rival.checkAt {
			rival.checking = true
			address := rival.Address
			g.work.Go(func() { g.checkRival(p, rival, address) })
		}
	}
	if p.node != g.cfg.Name {
		g.dialAsNeeded(p, now)
	}
}
