package peers

import (
	"errors"
	"fmt"
	"time"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/membership"
	"github.com/seamgate/seamgate/negotiate"
)

// challengeTime is how long an incumbent boot, or a link in use, has to answer.
// A boot that was only slow gets its name back at the next check of rivals.
const challengeTime = 400 * time.Millisecond

// errOvertaken ends a claim whose grounds are out of date. It is no refusal: a
// fresh handshake decides.
var errOvertaken = errors.New("another boot has taken the node's name meanwhile")

// claim is a boot that has just answered, and so asks to be its node's current one.
type claim struct {
	newcomer negotiate.Identity
	// answeredAt is the gossip address at which it answered, if this end dialled one.
	answeredAt string
	// unopposed says that the incumbent gave no answer, which proves nothing of its address.
	unopposed bool
	withdrawn bool
	decide    func(err error)
}

// probeHandler takes the outcome of a probe.
type probeHandler func(answer negotiate.Identity, err error)

// Claim asks whether the handshake with a gateway may go on. dial is zero if
// the other end dialled. A Verdict follows, at once or within a second.
func (t *Table) Claim(now time.Duration, newcomer negotiate.Identity, transport fabric.Transport, dial DialID) ClaimID {
	t.now = now
	id, c := ClaimID(t.newID()), &claim{newcomer: newcomer}
	t.claims[id] = c
	c.decide = func(err error) {
		if err != nil || dial != 0 || !t.holdVerdict(id, newcomer.Node, transport) {
			t.giveVerdict(id, err)
		}
	}
	if d := t.dials[dial]; d != nil {
		if newcomer.Node != d.peer.node {
			c.decide(fmt.Errorf("node %s answers in place of node %s", newcomer.Node, d.peer.node))
			return id
		}
		if t.overtaken(newcomer, d.term) {
			c.decide(errOvertaken)
			return id
		}
		if d.answered = true; transport == fabric.TCP {
			c.answeredAt = d.address
		}
	}
	t.judge(c)
	return id
}

// Withdraw ends a claim whose handshake has failed. No Verdict follows.
func (t *Table) Withdraw(id ClaimID) {
	if c := t.claims[id]; c != nil {
		c.withdrawn = true
		delete(t.claims, id)
	}
}

// ProbeEnded takes the outcome of a Probe.
func (t *Table) ProbeEnded(now time.Duration, id ProbeID, answer negotiate.Identity, err error) {
	t.now = now
	if handle := t.probes[id]; handle != nil {
		delete(t.probes, id)
		handle(answer, err)
	}
}

func (t *Table) probe(address string, timeout time.Duration, handle probeHandler) {
	id := ProbeID(t.newID())
	t.probes[id] = handle
	t.emit(Probe{ID: id, Address: address, Timeout: timeout})
}

func (t *Table) giveVerdict(id ClaimID, err error) {
	if t.claims[id] != nil {
		delete(t.claims, id)
		t.emit(Verdict{Claim: id, Err: err})
	}
}

// judge decides a claim. Boot ids have no order, so the incumbent is asked too.
// If both answer, the one that has run longer keeps the name: every node then
// decides alike, in whichever order it met the two.
func (t *Table) judge(c *claim) {
	newcomer := c.newcomer
	switch {
	case t.stopped:
		c.decide(ErrStopping)
		return
	case newcomer.Node == t.self.Node:
		c.decide(t.refuseOwnName(newcomer))
		return
	}
	incumbent := t.peerOf(newcomer.Node).current
	if incumbent == nil || incumbent.Boot == newcomer.Boot || incumbent.state != membership.Alive || incumbent.Address == c.answeredAt {
		t.grant(c)
		return
	}
	address := incumbent.Address
	t.challenge(c, address, func(answer negotiate.Identity, err error) {
		switch {
		case err != nil || answer.Boot != incumbent.Boot:
			c.unopposed = err != nil
			t.grant(c)
		case answer.Uptime >= newcomer.Uptime || address == newcomer.Address:
			c.decide(nameTaken(answer, newcomer, newcomer))
		case c.answeredAt != "":
			t.grant(c)
		default:
			t.confirmOlder(c)
		}
	})
}

// confirmOlder asks a newcomer that is older than the incumbent to answer again.
// Its handshake may be the last words of the boot that the incumbent replaced.
func (t *Table) confirmOlder(c *claim) {
	t.challenge(c, c.newcomer.Address, func(answer negotiate.Identity, err error) {
		if err == nil && answer.Boot == c.newcomer.Boot {
			t.grant(c)
		} else {
			c.decide(fmt.Errorf("boot %s does not answer at %s, and another boot of node %s does", c.newcomer.Boot.Short(), c.newcomer.Address, c.newcomer.Node))
		}
	})
}

// challenge probes on behalf of a claim. handle is called only if the claim is
// still open, and the name has not changed hands since.
func (t *Table) challenge(c *claim, address string, handle probeHandler) {
	node := c.newcomer.Node
	term := t.termOf(node)
	t.probe(address, challengeTime, func(answer negotiate.Identity, err error) {
		switch {
		case c.withdrawn:
		case t.stopped:
			c.decide(ErrStopping)
		case t.overtaken(c.newcomer, term):
			c.decide(errOvertaken)
		case t.termOf(node) != term:
			t.grant(c) // it has the name already
		default:
			handle(answer, err)
		}
	})
}

// overtaken reports whether the name has gone to another boot than the one that
// answered, since the term in which it was asked.
func (t *Table) overtaken(answer negotiate.Identity, term uint64) bool {
	p := t.peers[answer.Node]
	return t.termOf(answer.Node) != term && (p == nil || !p.isCurrent(answer.Boot))
}

// termOf changes whenever a node's name changes hands.
func (t *Table) termOf(node string) uint64 {
	if p := t.peers[node]; p != nil {
		return p.term
	}
	return 0
}

func (t *Table) refuseOwnName(other negotiate.Identity) error {
	self := t.self.Identity(t.now, negotiate.RoleGateway)
	switch {
	case other.Boot == self.Boot:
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

// grant makes the boot of a claim the current one.
func (t *Table) grant(c *claim) {
	id := c.newcomer
	p := t.peerOf(id.Node)
	b := p.find(id.Boot)
	if b == nil {
		b = p.addRival(id.Boot)
		b.Address, b.Release, b.WireMin, b.WireMax = id.Address, id.Release, uint16(id.Wire.Min), uint16(id.Wire.Max)
	}
	if !b.gossiped || b.state != membership.Alive {
		t.emit(Introduce{Address: id.Address})
	}
	if b.seenAt = t.now; !b.gossiped {
		b.state, t.changed = membership.Alive, true
	}
	if b != p.current {
		t.adopt(p, b, c.unopposed)
	}
	c.decide(nil)
}

// adopt turns from a node's current boot to b, one of its rivals. The old boot
// becomes a rival if it may still live, since gossip would not announce it again.
func (t *Table) adopt(p *peer, b *boot, unopposed bool) {
	p.dropRival(b)
	if old := p.current; old == nil {
		t.emit(Adopted{Member: b.Member})
	} else {
		t.emit(Adopted{Member: b.Member, Previous: old.Boot})
		t.closeLinks(p, fmt.Errorf("boot %s has taken the place of boot %s", b.Boot.Short(), old.Boot.Short()))
		// Gossip would never report the end of a boot that was only inherited.
		if old.state == membership.Alive && old.gossiped && !old.inherited && (unopposed || old.Address != b.Address) {
			old.checkAt = t.now + rivalPause
			p.keepRival(old)
		}
	}
	t.adoptions++
	t.changed = true
	p.current, p.term, p.refusal = b, t.adoptions, ""
	t.abandonDials(p)
	p.retryNow()
}
