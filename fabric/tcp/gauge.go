package tcp

import "time"

const (
	// heldTime is how long the bytes that the host holds for a slow network take to leave.
	// What is written next waits that long, and the writer has half of it to bring more.
	heldTime     = 4 * time.Millisecond
	minHeldBytes = 8 << 10
	// A network that takes maxHeldBytes in heldTime is fast, and is given all that there is.
	maxHeldBytes = 256 << 10

	// A fast socket is looked at no more often than this.
	lookInterval = 10 * time.Millisecond
	// rateTime is long enough to even out a shaper's bursts.
	rateTime = 50 * time.Millisecond
	// A slow socket that has not been full for this long counts as fast again.
	slowTime = time.Minute
)

// reading is a socket's sending side at one time.
type reading struct {
	at time.Time
	// sentBytes have gone from the socket to the device, which still has about deviceBytes.
	sentBytes                int64
	unsentBytes, deviceBytes int
	// peerFullMicros is the time so far for which the peer's window was the limit.
	peerFullMicros uint64
}

func (r *reading) heldBytes() int   { return r.unsentBytes + r.deviceBytes }
func (r *reading) goneBytes() int64 { return r.sentBytes - int64(r.deviceBytes) }

// gauge tells from readings how much the host should hold. It measures the rate itself,
// because congestion control takes the burst of a token bucket for the network's speed.
type gauge struct {
	// limitBytes is zero while the network is fast.
	limitBytes int
	last       reading
	// The rate of a slow network is measured from start. So many readings have come
	// since, and so many of those found the limit over half used.
	start          reading
	readings, full int
	fullAt         time.Time
}

func (g *gauge) due(now time.Time) bool {
	return g.limitBytes > 0 || now.Sub(g.last.at) >= lookInterval
}

func (g *gauge) take(r reading) {
	switch {
	case g.limitBytes > 0:
		g.follow(&r)
	case g.lags(&r):
		g.set(limitFor(r.goneBytes()-g.last.goneBytes(), r.at.Sub(g.last.at)), &r)
		g.fullAt = r.at
	}
	g.last = r
}

// lags reports whether bytes that were here at the last reading still are, and not because
// the peer was late to read. The device's count includes overhead, hence the margin.
func (g *gauge) lags(r *reading) bool {
	oldBytes := g.last.sentBytes + int64(g.last.unsentBytes) - r.goneBytes()
	return g.last.heldBytes() > minHeldBytes && oldBytes > int64(r.deviceBytes/2) && r.peerFullMicros == g.last.peerFullMicros
}

// follow raises the limit as soon as the network shows that it takes more. It lowers it only
// for a time in which the network was what held the sender back.
func (g *gauge) follow(r *reading) {
	if g.readings++; r.heldBytes() > g.limitBytes/2 {
		g.full, g.fullAt = g.full+1, r.at
	}
	took := r.at.Sub(g.start.at)
	limit := limitFor(r.goneBytes()-g.start.goneBytes(), max(took, rateTime))
	switch {
	case r.at.Sub(g.fullAt) >= slowTime:
		g.set(maxHeldBytes, r)
	case limit >= 2*g.limitBytes || took >= rateTime && limit >= g.limitBytes:
		g.set(limit, r)
	case took < rateTime:
	case 2*g.full >= g.readings && took < 4*rateTime && r.peerFullMicros == g.start.peerFullMicros:
		g.set(max(limit, g.limitBytes/2), r)
	default:
		g.set(g.limitBytes, r)
	}
}

func (g *gauge) set(limitBytes int, r *reading) {
	if limitBytes >= maxHeldBytes {
		limitBytes = 0
	}
	g.limitBytes, g.start, g.readings, g.full = limitBytes, *r, 0, 0
}

func limitFor(goneBytes int64, took time.Duration) int {
	return int(min(max(goneBytes/int64(max(took/time.Millisecond, 1))*int64(heldTime/time.Millisecond), minHeldBytes), maxHeldBytes))
}
