package peers

import (
	"fmt"
	"time"
)

const (
	// maxSilentBeats heartbeats without a word from the peer end a link. Beats
	// are counted, not time, so a gateway that was frozen blames nobody for it.
	maxSilentBeats = 4
	// measureBeats is how often a busy link is pinged, for its round trip.
	measureBeats = 10
	// unusedLinksEachBeat is about how many links that carry no path are looked at
	// in one beat. They take turns, so an idle node's work does not grow with the cluster.
	unusedLinksEachBeat = 8
)

// heartbeat is the pinging of one link. One ping is out at a time.
type heartbeat struct {
	pingNumber uint64
	pingOut    bool
	pingedAt   time.Duration
	roundTrip  time.Duration

	batches            uint64
	beats, silentBeats int
}

// Activity is what a heartbeat needs to know of a link.
type Activity struct {
	// Batches rises whenever anything arrives.
	Batches uint64
	Paths   int
}

// Beat catches a link that has died while gossip still flows. Call it at each interval.
func (t *Table) Beat(now, interval time.Duration, activityOf func(LinkID) Activity) {
	t.now = now
	turnBeats := (len(t.links) + unusedLinksEachBeat - 1) / unusedLinksEachBeat
	for _, p := range t.sortedPeers() {
		for _, l := range p.links() {
			beat, activity := l.beats, activityOf(l.id)
			l.beats++
			if l.silentBeats == 0 && beat%turnBeats != 0 && activity.Paths == 0 {
				continue
			}
			if activity.Batches != l.batches {
				l.batches, l.silentBeats = activity.Batches, 0
			} else {
				l.silentBeats++
			}
			switch {
			case l.silentBeats >= maxSilentBeats:
				t.fail(l, fmt.Errorf("nothing arrived in %d heartbeats of %v", maxSilentBeats, interval))
				t.dialAsNeeded(p)
			case l.silentBeats > 0 || beat%measureBeats == 0:
				t.ping(l)
			}
		}
	}
}

// Ping asks for a link's round trip. Answered follows, unless the link ends.
func (t *Table) Ping(now time.Duration, id LinkID) {
	t.now = now
	if l := t.links[id]; l != nil {
		t.ping(l)
	}
}

// Pong takes the answer to a SendPing.
func (t *Table) Pong(now time.Duration, id LinkID, number uint64) {
	t.now = now
	l := t.links[id]
	if l == nil || !l.pingOut || number != l.pingNumber {
		return
	}
	l.pingOut, l.roundTrip = false, now-l.pingedAt
	t.emit(Answered{Link: id, RoundTrip: l.roundTrip})
	if p := l.peer; p.active == l && p.standby != nil {
		t.close(p.standby, ErrSuperseded)
	}
}

func (t *Table) ping(l *link) {
	if !l.pingOut {
		l.pingNumber++
		l.pingOut, l.pingedAt = true, t.now
		t.emit(SendPing{Link: l.id, Number: l.pingNumber})
	}
}
