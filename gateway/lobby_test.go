package gateway

import (
	"fmt"
	"testing"
	"time"
)

func TestAFloodingHostPushesOutOnlyItsOwnOldestConnections(t *testing.T) {
	var l lobby
	l.enter(&visitor{source: "distant peer"}, 4)
	var flood []*visitor
	for i := range 100 {
		flood = append(flood, &visitor{source: "flooder"})
		evicted := l.enter(flood[i], 4)
		if i < 3 && len(evicted) > 0 || i >= 3 && (len(evicted) != 1 || evicted[0] != flood[i-3]) {
			t.Fatalf("visitor %d pushed out %v", i, evicted)
		}
	}
	for _, v := range flood {
		l.leave(v)
	}
	if len(l.visitors) != 1 || len(l.bySource) != 1 {
		t.Errorf("left behind: %v, %v", l.visitors, l.bySource)
	}
}

func TestComplaintsAreRationedByMessageAndTheRestCounted(t *testing.T) {
	var c complaints
	now, logged, counted := time.Now(), 0, 0
	for i := range 1000 {
		if suppressed, ok := c.allow("flood", fmt.Sprint(i/2), now); ok {
			logged, counted = logged+1, counted+suppressed
		}
	}
	if _, ok := c.allow("other", "0", now); !ok || logged != maxSubjects {
		t.Errorf("%d lines of the flood were logged; the other message: %v", logged, ok)
	}
	if suppressed, ok := c.allow("flood", "0", now.Add(complaintTime)); !ok || counted+suppressed != 1000-maxSubjects {
		t.Errorf("later: %v, with %d suppressed", ok, counted+suppressed)
	}
}
