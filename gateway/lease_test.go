package gateway

import (
	"slices"
	"testing"

	"github.com/seamgate/seamgate/fabric/shm"
)

func TestLinksGetWideRingsThenPlainOnesAndThenSmallOnes(t *testing.T) {
	m := &linkMemory{limitBytes: planMemory(256 << 20).linkBytes}
	var got []shm.Options
	var leases []*lease
	for range 16 {
		options, l := m.leaseShm()
		got, leases = append(got, options), append(leases, l)
	}
	if want := slices.Concat(slices.Repeat([]shm.Options{shm.Wide()}, 4), make([]shm.Options, 11), []shm.Options{smallShm}); !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
	for _, l := range leases {
		l.end()
	}
	if options, _ := m.leaseShm(); options != shm.Wide() {
		t.Fatalf("got %v once all had ended", options)
	}
}
