package endpoint

import "time"

// Clock is an endpoint's time, counted from any start.
type Clock interface {
	Now() time.Duration
	// Wake has tick called at that time, in place of any earlier request.
	Wake(at time.Duration, tick func())
}

// NewClock returns a Clock that follows real time, for one endpoint.
func NewClock() Clock { return &realClock{start: time.Now()} }

type realClock struct {
	start time.Time
	timer *time.Timer
}

func (c *realClock) Now() time.Duration { return time.Since(c.start) }

func (c *realClock) Wake(at time.Duration, tick func()) {
	if c.timer == nil {
		c.timer = time.AfterFunc(at-c.Now(), tick)
	} else {
		c.timer.Reset(at - c.Now())
	}
}
