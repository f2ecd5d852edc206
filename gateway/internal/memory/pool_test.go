package memory

import (
	"slices"
	"testing"

	"github.com/seamgate/seamgate/fabric/tcp"
	"github.com/seamgate/seamgate/negotiate"
)

const stepBytes, wideBytes = 65 << 10, 21 * 65 << 10

func admitPeers(t *testing.T, m *Links, count int) (pool tcp.Pool) {
	for range count {
		options, l := m.LeaseTCP()
		if err := l.Admit(negotiate.RoleGateway); err != nil {
			t.Fatal(err)
		}
		pool = options.Pool
	}
	return pool
}

// review does what a busy link does a few times a second, and returns what it then holds.
func review(pool tcp.Pool, heldBytes int) int {
	for ; heldBytes > 0 && pool.Excessive(heldBytes); heldBytes -= stepBytes {
		pool.Return(stepBytes)
	}
	return heldBytes
}

// widen does what it does all the time.
func widen(pool tcp.Pool, heldBytes int) int {
	for heldBytes < wideBytes && pool.Borrow(heldBytes, stepBytes) {
		heldBytes += stepBytes
	}
	return heldBytes
}

func TestTheHundredthPeerGetsWideBuffersWhenItIsTheBusyOne(t *testing.T) {
	if got := widen(admitPeers(t, NewLinks("a", NewPlan(256<<20).LinkBytes), 100), 0); got != wideBytes {
		t.Errorf("it got %d bytes", got)
	}
}

func TestBusyLinksShareThePoolWhicheverCameFirstAndStayInsideTheLimit(t *testing.T) {
	limitBytes := NewPlan(256 << 20).LinkBytes
	m := NewLinks("a", limitBytes)
	pool, held := admitPeers(t, m, 40), make([]int, 40)
	for turn := range 4 * len(held) {
		for i := range held {
			held[i] = widen(pool, held[i])
		}
		held[turn%len(held)] = review(pool, held[turn%len(held)])
	}
	if least, most := slices.Min(held), slices.Max(held); most > 3*least {
		t.Errorf("links hold from %d to %d bytes", least, most)
	}
	for {
		if _, l := m.LeaseTCP(); l.Admit(negotiate.RoleGateway) != nil {
			break
		}
	}
	if m.UsedBytes() > limitBytes {
		t.Errorf("links hold %d bytes of %d", m.UsedBytes(), limitBytes)
	}
}
