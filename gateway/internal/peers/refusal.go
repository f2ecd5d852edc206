package peers

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/seamgate/seamgate/negotiate"
)

const (
	// refusalTime is how long a refusal answers for its peer before it is asked again.
	refusalTime = time.Second
	// maxStrangers bounds the refused nodes that status lists, and with that the
	// lines logged about them. One more is refused in silence.
	maxStrangers = 64
	// strangerTime is how long one is remembered after its last try.
	strangerTime = 15 * time.Second
)

// Stranger is a refused node that is no member's current boot.
type Stranger struct{ Node, Address, Problem string }

type strangerKey struct{ node, address string }

type stranger struct {
	problem string
	at      time.Duration
}

// Refused takes the no of a handshake that was not one of the table's dials.
func (t *Table) Refused(now time.Duration, r *negotiate.Refusal) {
	t.now = now
	t.noteRefusal(r)
}

// noteRefusal keeps a handshake's no for status and for callers.
func (t *Table) noteRefusal(r *negotiate.Refusal) {
	if r.Unproven && !t.repeats(r) {
		return
	}
	t.emit(Refusal{r})
	// Anyone can send one that is not authentic, so it takes no place from a real node.
	if !r.Authentic || r.Peer.Role == negotiate.RoleClient {
		return
	}
	if p := t.peers[r.Peer.Node]; p != nil && p.isCurrent(r.Peer.Boot) {
		if p.refusal != r.Text && p.current.mismatch != r.Text {
			t.emit(Unlinkable{Node: p.node, Problem: r.Text})
		}
		p.refusal, p.refusedAt = r.Text, t.now
		return
	}
	key := strangerKey{r.Peer.Node, r.Peer.Address}
	old, known := t.strangers[key]
	if !known && len(t.strangers) >= maxStrangers {
		return
	}
	if old.problem != r.Text {
		t.emit(StrangerRefused{Problem: r.Text})
	}
	t.strangers[key] = stranger{problem: r.Text, at: t.now}
}

// repeats reports whether the last refusal from the same boot or stranger was the same,
// and remembers this one. A stranger for whom the list has no room either is only counted.
func (t *Table) repeats(r *negotiate.Refusal) bool {
	if p := t.peers[r.Peer.Node]; p != nil && p.isCurrent(r.Peer.Boot) {
		same := p.current.lastRefusal == r.Text
		p.current.lastRefusal = r.Text
		return same
	}
	key := strangerKey{r.Peer.Node, r.Peer.Address}
	last, known := t.unproven[key]
	if !known && len(t.unproven) >= maxStrangers {
		return len(t.strangers) >= maxStrangers
	}
	t.unproven[key] = stranger{problem: r.Text, at: t.now}
	return last.problem == r.Text
}

func (t *Table) refusing(p *peer) bool { return p.refusal != "" && t.now-p.refusedAt < refusalTime }

func (t *Table) forgetStrangers() {
	old := func(_ strangerKey, s stranger) bool { return t.now-s.at > strangerTime }
	maps.DeleteFunc(t.strangers, old)
	maps.DeleteFunc(t.unproven, old)
}

// Strangers returns the nodes that were refused lately, by name and address.
func (t *Table) Strangers() []Stranger {
	var all []Stranger
	for key, s := range t.strangers {
		all = append(all, Stranger{Node: key.node, Address: key.address, Problem: s.problem})
	}
	slices.SortFunc(all, func(a, b Stranger) int { return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Address, b.Address)) })
	return all
}
