package accept

import (
	"testing"
)

func TestAFloodingHostPushesOutOnlyItsOwnOldestConnections(t *testing.T) {
	var l pool
	l.add(&entry{source: "distant peer"}, 4)
	var flood []*entry
	for i := range 100 {
		flood = append(flood, &entry{source: "flooder"})
		evicted := l.add(flood[i], 4)
		if i < 3 && len(evicted) > 0 || i >= 3 && (len(evicted) != 1 || evicted[0] != flood[i-3]) {
			t.Fatalf("connection %d pushed out %v", i, evicted)
		}
	}
	for _, v := range flood {
		l.remove(v)
	}
	if len(l.entries) != 1 || len(l.bySource) != 1 {
		t.Errorf("left behind: %v, %v", l.entries, l.bySource)
	}
}
