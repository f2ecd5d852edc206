package channel

import (
	"fmt"
	"time"
)

const (
	maxProbeInterval = time.Second
	minRetryDelay    = 2 * time.Millisecond
	minShedDelay     = 20 * time.Millisecond
	maxRetryDelay    = 250 * time.Millisecond
	// A request that a gateway held for this long has had its back-off.
	heldLong = 500 * time.Millisecond
	// A window or flight that has not been filled once in this time is no longer reserved.
	reviewInterval = 500 * time.Millisecond
)

// watch is what a channel does by the clock.
type watch struct {
	heard      bool // from the far endpoint, since the last tick
	waiting    bool // at the last tick
	quietSince time.Duration
	probedAt   time.Duration

	askedAt  time.Duration
	retryAt  time.Duration
	failures int

	reviewedAt time.Duration
}

// Tick sends delayed acknowledgements and probes, and ends the channel when
// the resume window does. Call it several times in a window. ownerWaits says
// that the owner expects something of the far endpoint.
func (c *Channel) Tick(now time.Duration, ownerWaits bool) {
	if c.phase == Ended {
		return
	}
	w := &c.watch
	if w.heard || !w.waiting {
		w.quietSince = now
	}
	w.heard = false
	w.waiting = ownerWaits || c.phase != Flowing || !c.Delivered() || c.send.wanting

	window := c.terms.ResumeWindow
	if w.waiting && now-w.quietSince >= window {
		c.End(Expired, withCause(fmt.Sprintf("no answer within the resume window of %v", window), c.obstacle))
		return
	}
	if w.waiting && now-max(w.quietSince, w.probedAt) >= min(window/8, maxProbeInterval) {
		c.send.probe, w.probedAt = true, now
	}
	if c.recv.acked != c.recv.ack() {
		c.recv.ackDue = true
	}
	if now-w.reviewedAt >= reviewInterval {
		w.reviewedAt = now
		c.review()
	}
}

// Due reports whether Tick left something for Transmit or the owner to do.
func (c *Channel) Due() bool {
	return c.phase != Flowing || c.send.probe || c.recv.ackDue
}

// Idle reports whether Tick has nothing to do until a frame arrives or the owner acts.
func (c *Channel) Idle() bool {
	return !c.Due() && !c.watch.waiting && !c.send.flight.busy && !c.recv.window.busy
}

// review reserves the directions that traffic fills, and gives back what the others do
// not occupy. They keep their sizes, so that they are as quick when they are next used.
func (c *Channel) review() {
	s, r := &c.send, &c.recv
	s.flight.review(s.acked)
	s.account()
	r.window.review(r.consumed())
	r.account()
}

// backOff sets the time of the next try. The first is immediate, since most
// paths end because a better one is ready. spread keeps shed senders apart.
func (w *watch) backOff(now time.Duration, shed bool, spread byte) {
	if now-w.askedAt >= heldLong {
		w.failures = 0
	}
	w.retryAt = now
	switch {
	case shed:
		w.retryAt += minShedDelay * time.Duration(1+spread%4)
	case w.failures > 0:
		w.retryAt += min(minRetryDelay<<min(w.failures-1, 8), maxRetryDelay)
	}
	w.failures++
}
