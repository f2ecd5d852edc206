package link

import (
	"math"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/fabric"
)

const (
	// paceBytes is how much a fast link sends before it asks again whether it still is.
	paceBytes = 16 << 10
	// minPieceBytes keeps a slow link from sending slivers, which are mostly header.
	minPieceBytes = 1 << 10
	// frameCostBytes is about what a frame's header takes on the wire.
	frameCostBytes = 32
)

// pacing keeps frames in the queue, where paths take turns, while the network is too
// slow for them. In the transport they would wait first come, first served.
type pacing struct {
	pacer fabric.Pacer // nil if the transport is none
	// limitBytes is zero on a fast link. On a slow one, roomBytes more may be written.
	limitBytes, roomBytes int
	// passBytes may still go ahead of the queue. It is renewed when the queue has had its turn.
	passBytes int
	// unseenBytes have been written since the pacer was last asked.
	unseenBytes int
	piece       compat.Frame
}

func (p *pacing) slow() bool { return p.limitBytes > 0 }

// refresh is called after the transport's flush.
func (p *pacing) refresh(blocked bool) {
	if p.pacer != nil && (blocked || p.unseenBytes >= paceBytes || p.slow() && p.unseenBytes > 0) {
		p.roomBytes, p.limitBytes = p.pacer.Pace()
		p.unseenBytes = 0
	}
}

func (p *pacing) spend(payloadBytes int) {
	p.unseenBytes += payloadBytes + frameCostBytes
	p.roomBytes -= payloadBytes + frameCostBytes
}

// admits reports whether f may be written whole.
func (p *pacing) admits(f *compat.Frame) bool { return !p.slow() || len(f.Payload) < p.roomBytes }

// letsPass reports whether f is small enough to go ahead of other paths' frames, room or not.
func (p *pacing) letsPass(f *compat.Frame) bool {
	cost := len(f.Payload) + frameCostBytes
	if !p.slow() || f.Kind != compat.Data || cost > p.passBytes {
		return false
	}
	p.passBytes -= cost
	return true
}

// worthATurn reports whether a queue that had no room should go on without waiting.
func (p *pacing) worthATurn() bool { return p.roomBytes >= p.limitBytes/2 }

// turnBytes is how much one path sends before the next has its turn.
func (p *pacing) turnBytes() int {
	if p.slow() {
		return min(p.limitBytes/2, turnBytes)
	}
	return turnBytes
}

// write encodes a queued frame, or on a slow link the piece of it that there is room
// for and that shareBytes allows. It returns the payload written, and whether more may follow.
func (p *pacing) write(f *compat.Frame, shareBytes int, codec compat.Codec, out compat.Output) (writtenBytes int, whole, open bool) {
	mostBytes := math.MaxInt
	if p.slow() && f.Path != 0 && f.Kind != compat.Detach {
		if p.roomBytes <= 0 {
			return 0, false, false
		}
		mostBytes = max(min(shareBytes, p.roomBytes), minPieceBytes)
	}
	before := *f
	if f.Kind != compat.Data || len(f.Payload)-minPieceBytes < mostBytes {
		open = codec.Write(out, f)
		whole, writtenBytes = open, len(before.Payload)
		if !whole {
			writtenBytes -= len(f.Payload)
		}
	} else {
		p.piece = before.Cut(mostBytes)
		if open, writtenBytes = codec.Write(out, &p.piece), mostBytes; !open {
			writtenBytes -= len(p.piece.Payload)
		}
		p.piece.Payload = nil
		f.Cut(writtenBytes)
	}
	if open || writtenBytes > 0 {
		p.spend(writtenBytes)
	}
	return writtenBytes, whole, open
}
