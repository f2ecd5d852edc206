package memory

import (
	"slices"
	"testing"

	"github.com/seamgate/seamgate/fabric/shm"
)

func TestLinksGetWideRingsThenPlainOnesAndThenSmallOnes(t *testing.T) {
	m := NewLinks("a", NewPlan(256<<20).LinkBytes)
	var got []shm.Options
	var leases []*Lease
	for range 16 {
		options, l := m.LeaseShm()
		got, leases = append(got, options), append(leases, l)
	}
	if want := slices.Concat(slices.Repeat([]shm.Options{shm.Wide()}, 4), make([]shm.Options, 11), []shm.Options{smallShm}); !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
	for _, l := range leases {
		l.End()
	}
	if options, _ := m.LeaseShm(); options != shm.Wide() {
		t.Fatalf("got %v once all had ended", options)
	}
}
