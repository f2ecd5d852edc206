package channel

import "testing"

// These are the figures of docs/limits.md, for the forwarder's part of the default --memory.
func TestHowManyChannelsFitAQuota(t *testing.T) {
	count := func(limitBytes int, busy bool) (fitted int) {
		for q := (&Quota{LimitBytes: limitBytes}); ; fitted++ {
			c, err := New(Terms{}, true, q, nil)
			if err != nil {
				return fitted
			}
			if busy {
				c.send.flight.resize(maxWindowBytes, 0)
				c.recv.window.resize(maxWindowBytes, 0)
			}
		}
	}
	if got := count(80<<20, false); got != 5767 {
		t.Errorf("%d idle channels fit, want 5767", got)
	}
	if all, one := count(80<<20, true), count(60<<20, true); all < 5120 || one < 3840 {
		t.Errorf("%d busy channels fit, and %d in three quarters; want at least 5120 and 3840", all, one)
	}
}
