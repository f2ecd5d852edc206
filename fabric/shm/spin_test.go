package shm

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAWaiterSleepsNowAndThenThoughEverySpinPays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const gap, waits = awakeLimit / 10, 120
		var s spinner
		sleeps := 0
		for range waits {
			if !s.spin(func() bool { return true }) {
				sleeps++
			}
			time.Sleep(gap)
		}
		if want := waits / 12; sleeps != want {
			t.Errorf("%d of %d waits slept, want %d", sleeps, waits, want)
		}
	})
}
