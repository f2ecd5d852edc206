package peers

import (
	"slices"
	"time"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/membership"
)

// maxRivals bounds the other boots that are tracked for one node. One more
// replaces the oldest.
const maxRivals = 8

// boot is a process that claims a node's name.
type boot struct {
	membership.Member
	state membership.State
	// gossiped is false while Member has only what a handshake tells.
	gossiped bool
	// inherited is true while that gossip is only what the previous gateway passed on.
	inherited bool
	seenAt    time.Duration // of its last handshake
	goneAt    time.Duration
	mismatch  string
	// lastRefusal is the last unproven one since its last link.
	lastRefusal string

	// Only a rival uses these.
	checking bool
	checkAt  time.Duration
	// outranks is the refusal by a rival of this very gateway that has the better claim.
	outranks string
}

// peer is what is known of a node.
type peer struct {
	node string
	// current is the boot that links go to. rivals are others that gossip calls
	// alive: one just started, one just ended, or a duplicate.
	current *boot
	rivals  []*boot
	// term is the number of the adoption that made current so.
	term uint64

	// active carries new paths. standby is a lesser link, which takes its place
	// unless it answers a ping by challengeUntil.
	active, standby *link
	challengeUntil  time.Duration
	linkCount       uint64 // ever made

	schedules map[fabric.Transport]*schedule
	held      []heldVerdict
	// neededUntil keeps dials going for a request that waits.
	neededUntil time.Duration
	// waiting is what such requests are told, until waitingUntil.
	waiting      string
	waitingUntil time.Duration

	// refusal is the last handshake's reason for saying no.
	refusal   string
	refusedAt time.Duration
}

func newPeer(node string) *peer {
	p := &peer{node: node, schedules: make(map[fabric.Transport]*schedule)}
	for _, transport := range transports {
		p.schedules[transport] = new(schedule)
	}
	return p
}

func (p *peer) find(id ident.ID) *boot {
	if p.isCurrent(id) {
		return p.current
	}
	if i := slices.IndexFunc(p.rivals, func(b *boot) bool { return b.Boot == id }); i >= 0 {
		return p.rivals[i]
	}
	return nil
}

func (p *peer) isCurrent(id ident.ID) bool { return p.current != nil && p.current.Boot == id }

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

// links returns the active link and then the standby, as far as they exist.
func (p *peer) links() []*link {
	return slices.DeleteFunc([]*link{p.active, p.standby}, func(l *link) bool { return l == nil })
}
