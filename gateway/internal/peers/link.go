package peers

import (
	"errors"
	"fmt"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/internal/ident"
)

// steadyLinkAge is the age below which a link that ends counts as a failed dial.
const steadyLinkAge = time.Second

// The causes for which a link ends in the ordinary course of things.
var (
	ErrSuperseded = errors.New("a better link is up")
	ErrStopping   = errors.New("the gateway is stopping")
)

// Link is what the handshake settled about a link to another gateway.
type Link struct {
	Node      string
	Boot      ident.ID
	Release   string
	Transport fabric.Transport
	Version   compat.Version
	// Key is the fingerprint that both ends proved, if any.
	Key string
	// Dialler is the node that made the link.
	Dialler string
}

type link struct {
	Link
	id   LinkID
	peer *peer
	upAt time.Duration
	heartbeat
}

// outranks reports whether l, the newer, is to be kept in place of old. Both
// ends judge alike, so when they dial at once they keep the same link.
func (l *link) outranks(old *link) bool {
	if l.Transport != old.Transport {
		return l.Transport.Better(old.Transport)
	}
	return l.Dialler <= old.Dialler
}

// LinkUp takes a link whose handshake has ended well. LinkDown must follow.
func (t *Table) LinkUp(now time.Duration, settled Link) LinkID {
	t.now = now
	l := &link{Link: settled, id: LinkID(t.newID()), peer: t.peers[settled.Node], upAt: now}
	cause := t.barred(l)
	if l.peer == nil || !l.peer.isCurrent(l.Boot) {
		cause = errors.New("another boot has taken the node's place")
	}
	if cause != nil {
		t.emit(CloseLink{Link: l.id, Cause: cause})
		return l.id
	}
	t.links[l.id] = l
	t.rank(l.peer, l)
	t.advance(l.peer)
	return l.id
}

// LinkDown takes the end of a link, whoever ended it.
func (t *Table) LinkDown(now time.Duration, id LinkID, cause error) {
	t.now = now
	if l := t.links[id]; l != nil {
		t.lose(l, cause)
		t.advance(l.peer)
	}
}

// rank puts a new link to use, or has it stand by. The peer may have dialled a
// lesser link because the one in use is dead at its end, so that one must answer.
func (t *Table) rank(p *peer, l *link) {
	p.refusal, p.schedules[l.Transport].failure = "", ""
	p.current.lastRefusal = ""
	p.linkCount++
	if p.active == nil || l.outranks(p.active) {
		t.closeLinks(p, ErrSuperseded)
		p.active = l
		t.emit(Linked{Link: l.Link})
		return
	}
	if p.standby != nil {
		t.close(p.standby, ErrSuperseded)
	}
	p.standby, p.challengeUntil = l, t.wakeAfter(p, challengeTime)
	t.ping(p.active)
}

func (t *Table) endOverdueChallenge(p *peer) {
	if p.standby != nil && t.now >= p.challengeUntil {
		t.fail(p.active, fmt.Errorf("the peer made another link, and this one did not answer within %v", challengeTime))
	}
}

// remove takes a link out of use. A standby takes the place of the active one.
func (t *Table) remove(l *link) {
	delete(t.links, l.id)
	p := l.peer
	if p.active == l {
		p.active = p.standby
	}
	p.standby = nil
}

// close ends a link through no fault of its own.
func (t *Table) close(l *link, cause error) {
	t.remove(l)
	t.emit(CloseLink{Link: l.id, Cause: cause})
}

func (t *Table) closeLinks(p *peer, cause error) {
	for _, l := range p.links() {
		t.close(l, cause)
	}
}

// fail ends a link as if it had broken.
func (t *Table) fail(l *link, cause error) {
	t.emit(CloseLink{Link: l.id, Cause: cause})
	t.lose(l, cause)
}

// lose removes a link that has broken, and schedules the next dial.
func (t *Table) lose(l *link, cause error) {
	p := l.peer
	wasActive := p.active == l
	if t.remove(l); !wasActive {
		return
	}
	s := p.schedules[l.Transport]
	s.failure = "the link failed: " + cause.Error()
	if t.now-l.upAt >= steadyLinkAge {
		p.retryNow()
	} else {
		t.backOff(p, s)
	}
}
