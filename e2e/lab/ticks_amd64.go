package lab

import "time"

func ticks() uint64

// tickKHz measures the rate of the time-stamp counter, which emulated guests
// share with this machine.
func tickKHz() uint64 {
	sample := func() (time.Time, uint64) {
		for {
			before, count := time.Now(), ticks()
			if time.Since(before) < 20*time.Microsecond { // not preempted in between
				return before, count
			}
		}
	}
	start, first := sample()
	time.Sleep(100 * time.Millisecond)
	end, last := sample()
	return uint64(float64(last-first) / end.Sub(start).Seconds() / 1e3)
}
