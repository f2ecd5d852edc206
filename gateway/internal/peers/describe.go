package peers

import (
	"cmp"
	"time"

	"github.com/seamgate/seamgate/membership"
)

// Node is what a Table knows of one node.
type Node struct {
	// Member is its current boot. The slices must not be changed.
	membership.Member
	State membership.State
	// Gossiped says that Member is all that the boot gossips, and not what a handshake
	// or the previous gateway told of it.
	Gossiped bool
	// Problem says why no link to it is possible, or is empty.
	Problem string
	// LinksMade counts all links that it has had.
	LinksMade uint64

	// Active is the link that carries new paths. If it is zero, so is the rest.
	Active    LinkID
	RoundTrip time.Duration
	// Reason says why each better transport is not in use.
	Reason string
}

// Nodes describes every node, this one too, in order of name.
func (t *Table) Nodes() []Node {
	var nodes []Node
	for _, p := range t.sortedPeers() {
		if p.current == nil {
			continue
		}
		n := Node{Member: p.current.Member, State: p.current.state, Problem: cmp.Or(p.problem(), t.noTransport(p)), LinksMade: p.linkCount}
		n.Gossiped = p.current.gossiped && !p.current.inherited
		if l := p.active; l != nil {
			n.Active, n.RoundTrip, n.Reason = l.id, l.roundTrip, t.reasons(p, l.Transport)
		}
		nodes = append(nodes, n)
	}
	return nodes
}

// TakeChanged reports whether a node may have come, gone, or changed its boot or
// state since the last call.
func (t *Table) TakeChanged() bool {
	changed := t.changed
	t.changed = false
	return changed
}

func (p *peer) problem() string {
	for _, b := range p.rivals {
		if b.outranks != "" {
			return b.outranks
		}
	}
	if p.active != nil {
		return ""
	}
	return cmp.Or(p.refusal, p.current.mismatch)
}

// Load counts what a Table holds beside each node's current boot.
type Load struct{ Links, Dials, Claims, Probes, Rivals int }

// Load shows whether the table has come to rest: then it holds only links.
func (t *Table) Load() Load {
	load := Load{Links: len(t.links), Dials: len(t.dials), Claims: len(t.claims), Probes: len(t.probes)}
	for _, p := range t.peers {
		load.Rivals += len(p.rivals)
	}
	return load
}
