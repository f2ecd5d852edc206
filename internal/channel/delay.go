package channel

import "time"

// steadyFlightBytes keeps a short path busy, and is had whatever the delay. It
// is half a shm ring, so that frames seldom have to queue.
const steadyFlightBytes = 256 << 10

// delayGauge tells a path that is long from one that is full. More in flight
// speeds up the first. On the second it only lengthens the queues that other
// channels wait in, and pushes the bytes out of the processor's cache.
type delayGauge struct {
	now           func() time.Duration
	offset        uint64 // whose acknowledgement is being timed, or zero
	sentAt        time.Duration
	least, latest time.Duration
}

// Time gives the channel a clock for its round trips. Without one, what it keeps
// in flight grows until a relay or the quota stops it.
func (c *Channel) Time(now func() time.Duration) { c.send.delay.now = now }

func (g *delayGauge) start(offset uint64) {
	if g.now != nil && g.offset == 0 {
		g.offset, g.sentAt = offset, g.now()
	}
}

func (g *delayGauge) stop(ack uint64) {
	if g.offset == 0 || ack < g.offset {
		return
	}
	g.offset, g.latest = 0, g.now()-g.sentAt
	if g.least == 0 || g.latest < g.least {
		g.least = g.latest
	}
}

func (g *delayGauge) queueing() bool { return g.latest > 2*g.least }

func (g *delayGauge) reset() { *g = delayGauge{now: g.now} }
