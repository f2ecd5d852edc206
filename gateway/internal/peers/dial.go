package peers

import (
	"errors"
	"slices"
	"time"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/membership"
	"github.com/seamgate/seamgate/negotiate"
)

const (
	// shmHeadStart keeps traffic on one host from starting on TCP. Unless the
	// peer is frozen, the shm dial has ended long before.
	shmHeadStart = 200 * time.Millisecond
	// winnerHeadStart is how long an incoming link waits for a dial that would replace it.
	winnerHeadStart = 100 * time.Millisecond

	minDialPause = 5 * time.Millisecond
	maxDialPause = 500 * time.Millisecond
	// maxUpgradePause separates the tries for a better transport than the one in use.
	maxUpgradePause = 5 * time.Second
)

// schedule is the dialling of one node over one transport.
type schedule struct {
	dial     *dial // nil unless one is under way
	retryAt  time.Duration
	failures int
	failure  string
}

type dial struct {
	id        DialID
	peer      *peer
	schedule  *schedule
	boot      ident.ID
	term      uint64
	address   string
	startedAt time.Duration
	answered  bool // by a boot of the node
	over      bool // it has ended, or has been cancelled
}

// heldVerdict is a yes to an incoming link that waits for this end's own dial.
type heldVerdict struct {
	claim ClaimID
	dial  *dial
	until time.Duration
}

// DialEnded takes the outcome of a Dial.
func (t *Table) DialEnded(now time.Duration, id DialID, err error) {
	t.now = now
	d := t.dials[id]
	cancelled := d.over || t.stopped
	delete(t.dials, id)
	d.schedule.dial, d.over = nil, true
	if err != nil && !cancelled && d.peer.isCurrent(d.boot) {
		t.dialFailed(d, err)
	}
	t.advance(d.peer)
}

func (t *Table) dialFailed(d *dial, err error) {
	refusal, refused := errors.AsType[*negotiate.Refusal](err)
	if refused && refusal.Peer.Node == d.peer.node && refusal.Cause != negotiate.CauseOther {
		t.noteRefusal(refusal)
	} else {
		t.emit(DialFailed{Node: d.peer.node, Err: err})
	}
	d.schedule.failure = err.Error()
	t.backOff(d.peer, d.schedule)
}

// dialAsNeeded dials every transport that would be better than what p has. Links
// are made on demand, and from then on kept for as long as the node is alive.
func (t *Table) dialAsNeeded(p *peer) {
	kept := p.linkCount > 0 && p.current.state == membership.Alive && p.refusal == ""
	wanted := kept || t.now < p.neededUntil || p.active != nil
	if !wanted || t.stopped || t.refusing(p) || p.node == t.self.Node {
		return
	}
	for _, transport := range transports {
		if p.active != nil && !transport.Better(p.active.Transport) {
			return
		}
		if t.obstacle(transport, p.current) != "" {
			continue
		}
		s := p.schedules[transport]
		if s.dial == nil && t.now >= s.retryAt {
			s.dial = &dial{id: DialID(t.newID()), peer: p, schedule: s, boot: p.current.Boot, term: p.term, address: p.current.Address, startedAt: t.now}
			t.dials[s.dial.id] = s.dial
			t.emit(Dial{ID: s.dial.id, Transport: transport, Member: p.current.Member})
		}
		if transport == fabric.Shm && s.dial != nil && s.failures == 0 && t.now-s.dial.startedAt < shmHeadStart {
			return
		}
	}
}

func (t *Table) backOff(p *peer, s *schedule) {
	longest := maxDialPause
	if p.active != nil {
		longest = maxUpgradePause
	}
	pause := min(minDialPause<<min(s.failures, 16), longest)
	s.failures++
	if s.retryAt = t.now + pause; pause < TickInterval {
		t.wakeAfter(p, pause)
	}
}

func (p *peer) retryNow() {
	for _, s := range p.schedules {
		s.retryAt, s.failures = 0, 0
	}
}

// abandonDials ends the dials that would wait on a boot that has been replaced.
func (t *Table) abandonDials(p *peer) {
	for _, transport := range transports {
		if d := p.schedules[transport].dial; d != nil && !d.answered && !d.over {
			d.over = true
			t.emit(CancelDial{ID: d.id})
		}
	}
}

// holdVerdict delays the yes to an incoming link while this end has a dial under
// way that would win. Otherwise every channel would resume twice.
func (t *Table) holdVerdict(id ClaimID, node string, transport fabric.Transport) bool {
	p := t.peers[node]
	d := p.schedules[transport].dial
	if d == nil || d.over || t.self.Node > node {
		return false
	}
	p.held = append(p.held, heldVerdict{claim: id, dial: d, until: t.wakeAfter(p, winnerHeadStart)})
	return true
}

func (t *Table) releaseVerdicts(p *peer) {
	p.held = slices.DeleteFunc(p.held, func(h heldVerdict) bool {
		due := h.dial.over || t.now >= h.until
		if due {
			t.giveVerdict(h.claim, nil)
		}
		return due
	})
}
