package shm

import "time"

const (
	// spinLimit is about what a sleep and a wake-up cost together.
	spinLimit = 20 * time.Microsecond
	// After awakeLimit a waiter sleeps even if spinning pays. Go looks at the
	// process's other sockets only when a thread has nothing to run.
	awakeLimit = 200 * time.Microsecond
	// maxSkips makes spinning in vain cost under 0.1 µs for each wait.
	maxSkips     = 255
	pollsPerLook = 128
)

// spinner spins only for as long as that has been paying. When the peer is
// idle, slow or waiting for this very core, spins fail, and each failure
// doubles the number of waits that go straight to sleep. It does not yield the
// core while it spins: beside a busy process that costs a whole time slice.
type spinner struct {
	skips, penalty int
	// awakeSince is the start of the first spin since the last sleep, or zero.
	awakeSince time.Time
}

// spin reports whether due came true before it gave up.
func (s *spinner) spin(due func() bool) bool {
	if s.skips > 0 {
		s.skips--
		return false
	}
	start, awakeSince := time.Now(), s.awakeSince
	if s.awakeSince = (time.Time{}); awakeSince.IsZero() {
		awakeSince = start
	} else if start.Sub(awakeSince) > awakeLimit {
		return false
	}
	// The first poll comes whatever the time: a spin that lost its core has not failed.
	for first := true; first || time.Since(start) < spinLimit; first = false {
		if poll(due) {
			s.awakeSince = awakeSince
			s.penalty -= (s.penalty + 7) / 8
			return true
		}
	}
	s.penalty = min(2*s.penalty+1, maxSkips)
	s.skips = s.penalty
	return false
}

func poll(due func() bool) bool {
	for range pollsPerLook {
		if due() {
			return true
		}
	}
	return false
}
