package endpoint

import (
	"time"

	"github.com/seamgate/seamgate/internal/channel"
)

// When a link ends, all its channels resume at once, and thousands take long. So those
// with nothing to send go at a pace that leaves the gateways time for the others.
const (
	idleResumeInterval = 16 * time.Microsecond
	// idleResumeBurst is how many go with no wait.
	idleResumeBurst = 128
)

// pacer holds the idle openers that wait for their turn to resume, each at most once.
type pacer struct {
	waiting []*Conn
	// spentUntil is when the resumes so far would all have gone, one at each interval.
	spentUntil time.Duration
}

func (p *pacer) allows(now time.Duration) bool {
	next := max(p.spentUntil, now) + idleResumeInterval
	if next > now+idleResumeBurst*idleResumeInterval {
		return false
	}
	p.spentUntil = next
	return true
}

// waitsForTurn reports whether an opener that needs a path leaves that until later.
func (c *Conn) waitsForTurn(now time.Duration) bool {
	p := &c.endpoint.pacer
	switch {
	case c.Phase() != channel.Resuming || c.Pressing() || c.hasTurn:
	case c.paced:
		return true
	case len(p.waiting) > 0 || !p.allows(now):
		c.paced, p.waiting = true, append(p.waiting, c)
		c.endpoint.alarmBy(now)
		return true
	}
	c.hasTurn = false
	return false
}

// giveTurns is called at each wake.
func (e *Endpoint) giveTurns(now time.Duration) {
	p := &e.pacer
	for ; len(p.waiting) > 0; p.waiting[0], p.waiting = nil, p.waiting[1:] {
		c := p.waiting[0]
		if _, needsPath := c.RetryAt(); needsPath {
			if !p.allows(now) {
				e.alarmBy(now)
				return
			}
			c.hasTurn = true
			c.touch()
		}
		c.paced = false
	}
	p.waiting = nil
}
