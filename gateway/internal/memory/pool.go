package memory

import "sync/atomic"

// pool lends TCP links the memory to widen their buffers. It implements tcp.Pool, and
// takes no lock, since links call it under theirs.
type pool struct {
	// limitBytes is lowered as links take the memory for their least buffers.
	limitBytes, lentBytes atomic.Int64
}

// A borrower may hold as much as is left to the others, so busy links end up with equal
// parts, and one such part is free for the next.
func (p *pool) Borrow(heldBytes, sizeBytes int) bool {
	if free := p.limitBytes.Load() - p.lentBytes.Add(int64(sizeBytes)); free < int64(heldBytes) {
		p.Return(sizeBytes)
		return false
	}
	return true
}

func (p *pool) Return(sizeBytes int) { p.lentBytes.Add(-int64(sizeBytes)) }

// Excessive leaves a margin, so that a buffer does not grow and shrink by turns.
func (p *pool) Excessive(heldBytes int) bool {
	return p.limitBytes.Load()-p.lentBytes.Load() < int64(heldBytes/2)
}
