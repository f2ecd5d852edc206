package gateway

import (
	"slices"

	"github.com/seamgate/seamgate/internal/link"
)

// traffic adds up all the links to one node. A link stays here until its reader
// has ended, which is after it has left peer.links.
type traffic struct {
	running []*peerLink
	past    link.Stats
}

func (t *traffic) begin(l *peerLink) { t.running = append(t.running, l) }

func (t *traffic) end(l *peerLink) {
	if i := slices.Index(t.running, l); i >= 0 {
		t.running = slices.Delete(t.running, i, i+1)
		addTotals(&t.past, l.Stats())
	}
}

func (t *traffic) sum() link.Stats {
	sum := t.past
	for _, l := range t.running {
		addTotals(&sum, l.Stats())
	}
	return sum
}

func addTotals(sum *link.Stats, more link.Stats) {
	sum.SentBytes += more.SentBytes
	sum.ReceivedBytes += more.ReceivedBytes
	sum.CreditStalls += more.CreditStalls
}
