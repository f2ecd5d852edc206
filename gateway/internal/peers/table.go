package peers

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/seamgate/seamgate/membership"
)

const (
	// TickInterval is how often Table.Tick must be called.
	TickInterval = 250 * time.Millisecond
	// maxGoneNodes bounds the nodes that are remembered as dead or left. One more
	// pushes out the longest gone.
	maxGoneNodes = 256
	// unconfirmedTime is how long a boot counts as alive on a handshake alone,
	// with no link and no word from gossip.
	unconfirmedTime = 10 * time.Second
)

// Table is what one gateway knows of all nodes. It is not safe for concurrent use.
type Table struct {
	self    Self
	now     time.Duration
	stopped bool
	lastID  uint64
	actions []Action
	// adoptions counts the changes of boot, of all nodes.
	adoptions uint64

	peers     map[string]*peer // by node; this node's entry holds its rivals
	strangers map[strangerKey]stranger
	// unproven holds the last unproven refusal of each stranger, to see if it repeats.
	unproven map[strangerKey]stranger
	dials    map[DialID]*dial
	claims   map[ClaimID]*claim
	probes   map[ProbeID]probeHandler
	links    map[LinkID]*link

	// changed says that a node may have come, gone, or changed its boot or state.
	changed bool
}

// New returns a table that knows only its own gateway.
func New(self Self) *Table {
	t := &Table{
		self: self, peers: make(map[string]*peer), strangers: make(map[strangerKey]stranger), dials: make(map[DialID]*dial),
		claims: make(map[ClaimID]*claim), probes: make(map[ProbeID]probeHandler), links: make(map[LinkID]*link),
		unproven: make(map[strangerKey]stranger),
	}
	t.peerOf(self.Node).current = &boot{Member: self.Member, state: membership.Alive, gossiped: true}
	return t
}

// Self returns the gateway's present settings.
func (t *Table) Self() Self { return t.self }

// Actions returns what the events since its last call ask for, in order.
func (t *Table) Actions() []Action {
	actions := t.actions
	t.actions = nil
	return actions
}

// Tick does the work that waits on the clock.
func (t *Table) Tick(now time.Duration) {
	t.now = now
	for _, p := range t.sortedPeers() {
		t.advance(p)
	}
	t.forgetLongestGone()
	t.forgetStrangers()
}

// Wake is Tick for one node.
func (t *Table) Wake(now time.Duration, node string) {
	t.now = now
	if p := t.peers[node]; p != nil {
		t.advance(p)
	}
}

// Stop has the table start no further dial or probe.
func (t *Table) Stop() { t.stopped = true }

// Forget drops a node that is gone for good. It may still join again.
func (t *Table) Forget(node string) error {
	p := t.peers[node]
	switch {
	case p == nil || p.current == nil:
		return fmt.Errorf("node %s knows no node %s: see `seamgate status` for the names", t.self.Node, node)
	case p.current.state == membership.Alive || p.active != nil:
		return fmt.Errorf("node %s is alive: stop its gateway first", node)
	}
	t.forget(p)
	return nil
}

func (t *Table) emit(a Action) { t.actions = append(t.actions, a) }

func (t *Table) newID() uint64 {
	t.lastID++
	return t.lastID
}

// wakeAfter returns the time at which p will next be looked at.
func (t *Table) wakeAfter(p *peer, d time.Duration) time.Duration {
	t.emit(Wake{Node: p.node, At: t.now + d})
	return t.now + d
}

func (t *Table) peerOf(node string) *peer {
	p := t.peers[node]
	if p == nil {
		p = newPeer(node)
		t.peers[node] = p
	}
	return p
}

// sortedPeers has a fixed order, so that the same events give the same actions.
func (t *Table) sortedPeers() []*peer {
	return slices.SortedFunc(maps.Values(t.peers), func(a, b *peer) int { return cmp.Compare(a.node, b.node) })
}

// advance starts whatever is due for p: a verdict, a change of boot, a probe or a dial.
func (t *Table) advance(p *peer) {
	t.releaseVerdicts(p)
	if t.stopped || t.peers[p.node] != p {
		return
	}
	t.endOverdueChallenge(p)
	b := p.current
	if b != nil && (!b.gossiped || b.inherited) && b.state == membership.Alive && p.active == nil && t.now-b.seenAt > unconfirmedTime {
		b.state, b.goneAt, t.changed = membership.Dead, t.now, true
	}
	if len(p.rivals) > 0 && (b == nil || b.state != membership.Alive && p.active == nil) {
		t.adopt(p, p.rivals[len(p.rivals)-1], false)
	}
	if p.current == nil {
		delete(t.peers, p.node)
		return
	}
	for _, rival := range p.rivals {
		if !rival.checking && t.now >= rival.checkAt {
			t.checkRival(p, rival)
		}
	}
	t.dialAsNeeded(p)
}

func (t *Table) forget(p *peer) {
	t.abandonDials(p)
	t.releaseVerdicts(p)
	delete(t.peers, p.node)
	t.changed = true
	t.emit(Forgot{Node: p.node})
}

func (t *Table) forgetLongestGone() {
	if len(t.peers) <= maxGoneNodes {
		return
	}
	gone := slices.DeleteFunc(t.sortedPeers(), func(p *peer) bool {
		return p.current == nil || p.current.state == membership.Alive || p.active != nil || len(p.rivals) > 0
	})
	slices.SortStableFunc(gone, func(a, b *peer) int { return cmp.Compare(a.current.goneAt, b.current.goneAt) })
	for _, p := range gone[:max(len(gone)-maxGoneNodes, 0)] {
		t.forget(p)
	}
}
