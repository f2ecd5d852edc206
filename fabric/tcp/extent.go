package tcp

import "time"

const (
	// extentTime is how long a buffer keeps a size before it must show again that it needs it.
	extentTime = 250 * time.Millisecond
	// widestBufferBytes is what a Pool widens a buffer to: the largest read of a forwarded socket.
	widestBufferBytes = 16 * maxFrameBytes
)

// Pool is memory that links share, to widen their buffers while traffic fills them.
// No method may wait.
type Pool interface {
	// Borrow lends sizeBytes to one that has heldBytes already, or reports false.
	Borrow(heldBytes, sizeBytes int) bool
	Return(sizeBytes int)
	// Excessive reports whether one that has heldBytes should leave some to the others.
	Excessive(heldBytes int) bool
}

// extent is the size that one direction's buffers may have at present. It moves in
// steps of one framed message.
type extent struct {
	pool Pool // or nil
	// buffers is how many the direction has of that size.
	buffers                int
	leastBytes, limitBytes int
	// peakBytes is the most that traffic has asked for since reviewedAt.
	peakBytes  int
	reviewedAt time.Time
}

func newExtent(opts Options, buffers int) extent {
	return extent{pool: opts.Pool, buffers: buffers, leastBytes: opts.BufferBytes, limitBytes: opts.BufferBytes}
}

func (e *extent) heldBytes() int { return e.buffers * (e.limitBytes - e.leastBytes) }

// allows reports whether a buffer may hold needBytes, and widens it for that if it can.
func (e *extent) allows(needBytes int) bool {
	e.peakBytes = max(e.peakBytes, needBytes)
	if needBytes > e.limitBytes && e.pool != nil && e.limitBytes < widestBufferBytes && e.pool.Borrow(e.heldBytes(), e.buffers*maxFrameBytes) {
		e.limitBytes += maxFrameBytes
	}
	return needBytes <= e.limitBytes
}

// review gives back what traffic has not needed lately, and what the pool wants for other
// links. The buffers must hold at most leastBytes. It reports whether they must shrink.
func (e *extent) review() bool {
	if e.limitBytes == e.leastBytes || time.Since(e.reviewedAt) < extentTime {
		return false
	}
	before := e.limitBytes
	for e.limitBytes > e.leastBytes && (e.limitBytes-maxFrameBytes >= e.peakBytes || e.pool.Excessive(e.heldBytes())) {
		e.pool.Return(e.buffers * maxFrameBytes)
		e.limitBytes -= maxFrameBytes
	}
	e.peakBytes, e.reviewedAt = 0, time.Now()
	return e.limitBytes < before
}

func (e *extent) free() {
	if e.limitBytes > e.leastBytes {
		e.pool.Return(e.heldBytes())
		e.limitBytes = e.leastBytes
	}
}
