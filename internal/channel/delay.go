package channel

import "time"

const (
	// steadyFlightBytes keeps a short path busy, and is had whatever the delay.
	steadyFlightBytes = 256 << 10
	// A full path may have what it moves in bulkQueueTime, up to bulkFlightBytes,
	// which just fit a wide shm ring. Each process on the way then wakes less often.
	bulkFlightBytes = 896 << 10
	bulkQueueTime   = 4 * time.Millisecond
	// A path with a round trip under shortPathTime seldom needs more than that.
	shortPathTime = time.Millisecond
)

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

// next returns the flight to follow one that has held the writer back, and that
// would otherwise become grownBytes.
func (g *delayGauge) next(sizeBytes, grownBytes int) int {
	switch {
	case g.latest > 2*g.least:
		fitBytes := min(max(int(int64(sizeBytes)*int64(bulkQueueTime)/int64(g.latest)), steadyFlightBytes), bulkFlightBytes)
		return min(grownBytes, max(sizeBytes-sizeBytes/8, fitBytes))
	case g.least > 0 && g.least < shortPathTime:
		return min(grownBytes, max(sizeBytes+sizeBytes/8, bulkFlightBytes))
	}
	return grownBytes
}

func (g *delayGauge) reset() { *g = delayGauge{now: g.now} }
