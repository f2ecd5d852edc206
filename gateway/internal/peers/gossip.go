package peers

import (
	"fmt"
	"slices"
	"time"

	"github.com/seamgate/seamgate/membership"
)

// Gossip takes gossip's news of a boot.
func (t *Table) Gossip(now time.Duration, e membership.Event) {
	t.now, t.changed = now, true
	p := t.peerOf(e.Member.Node)
	if b := p.find(e.Member.Boot); e.State == membership.Alive {
		t.markAlive(p, b, e.Member)
	} else if b != nil {
		t.markGone(p, b, e.State)
	}
	t.advance(p)
}

// Inherit makes a member of the previous gateway known before gossip has said a
// word, so that channels can be routed at once and with no seed. One that was
// linked is dialled at the next Tick.
func (t *Table) Inherit(m membership.Member, state membership.State, linked bool) {
	p := t.peerOf(m.Node)
	p.current = &boot{Member: m, state: state, gossiped: len(m.Transports) > 0, inherited: true}
	if linked {
		p.neededUntil = t.now + needTime
	}
}

// markAlive takes a nil b for a boot that is new.
func (t *Table) markAlive(p *peer, b *boot, m membership.Member) {
	if b == nil {
		b = p.addRival(m.Boot)
	}
	if b == p.current {
		if b.state != membership.Alive {
			t.emit(Back{Node: p.node})
		}
		if b.gossiped && reloaded(&b.Member, &m) {
			p.refusal = ""
		}
		p.retryNow()
	}
	b.Member, b.state, b.gossiped, b.inherited = m, membership.Alive, true, false
	if mismatch := t.self.Mismatch(&m); mismatch != b.mismatch {
		if b.mismatch = mismatch; mismatch != "" {
			t.emit(Unlinkable{Node: p.node, Problem: mismatch})
		}
	}
}

// markGone drops the links of a boot that has left or died. It bars no redial:
// gossip may be wrong.
func (t *Table) markGone(p *peer, b *boot, state membership.State) {
	if b != p.current {
		p.dropRival(b)
		return
	}
	if b.state == membership.Alive {
		t.emit(Gone{Node: p.node, Boot: b.Boot, State: state})
		b.goneAt = t.now
	}
	b.state = state
	t.closeLinks(p, fmt.Errorf("gossip says that boot %s is %s", b.Boot.Short(), state))
}

// reloaded reports whether a boot's new settings may have done away with a refusal.
func reloaded(before, after *membership.Member) bool {
	return before.PeerReleases != after.PeerReleases || !slices.Equal(before.KeyFingerprints, after.KeyFingerprints)
}
