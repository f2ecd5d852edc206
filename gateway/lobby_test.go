package gateway

import (
	"testing"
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
