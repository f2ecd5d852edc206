package client

import "time"

const (
	// quickTime is what a handler may take on average and still run on a link's
	// reader. It is less than the hand-over to a worker costs.
	quickTime = 2 * time.Microsecond
	// maxLag bounds how long the past weighs on that average.
	maxLag = 2 * time.Millisecond
	// trialRuns quick ones come before a handler is first trusted.
	trialRuns = 64
	// One run of stallTime keeps a handler off the readers for barTime, however
	// good its average. So a handler that is seldom slow cannot stall them often.
	stallTime = time.Millisecond
	barTime   = time.Second
)

// pace judges whether a handler is quick enough for a link's reader to run it.
type pace struct {
	// lag is the time taken beyond quickTime for each run.
	lag         time.Duration
	barredUntil time.Duration
	barred      bool
	// stuck counts the runs that have cost a link its reader, and still go on.
	stuck int
}

// paceTime is the clock of a pace. It stands still in a client that polls, whose
// readers run no handler.
func (c *Client) paceTime() time.Duration {
	if c.poller.enabled {
		return 0
	}
	return c.endpoint.Now()
}

func newPace() pace { return pace{lag: trialRuns * quickTime} }

func (p *pace) quick() bool { return p.lag <= 0 && !p.barred && p.stuck == 0 }

// note takes the time of so many runs in a row.
func (p *pace) note(start, end time.Duration, runs int) {
	p.lag = min(max(p.lag+end-start-time.Duration(runs)*quickTime, -maxLag), maxLag)
	if end-start >= stallTime {
		p.barredUntil = end + barTime
	}
	p.barred = end < p.barredUntil
}
