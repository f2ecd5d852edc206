// Package buffer lends pooled byte slices, and queues bytes in them.
//
// Whoever gets a buffer owns it until Release. The pools set no bound of their
// own: each user counts what it holds against a quota, and the memory of a large
// buffer that lies idle goes back to the kernel. A timer does that, and stops when
// none is left. It imports no other package of this module.
package buffer

import (
	"math/bits"
	"sync"
)

// Sizes rise in four steps for each doubling, so that at most a fifth of a
// buffer is slack.
const (
	minShift   = 6
	maxShift   = 26
	stepsShift = 2

	// A buffer of borrowedClass has no memory of its own.
	borrowedClass = (maxShift-minShift)<<stepsShift + 1
)

var pools [borrowedClass + 1]sync.Pool

// Buffer is a lent slice.
type Buffer struct {
	Bytes []byte

	class int
	block *block  // nil unless the buffer is large enough to trim
	next  *Buffer // in a Queue
}

// Get lends a buffer of sizeBytes, at most 64 MiB, whose content is arbitrary.
func Get(sizeBytes int) *Buffer {
	class, capacity := classOf(sizeBytes)
	b, ok := pools[class].Get().(*Buffer)
	if !ok || b.block != nil && !b.block.take() {
		b = &Buffer{Bytes: make([]byte, capacity), class: class}
		if capacity >= minTrimBytes {
			b.block = newBlock(b.Bytes)
		}
	}
	b.Bytes = b.Bytes[:sizeBytes]
	return b
}

// Copy lends a buffer that holds a copy of p.
func Copy(p []byte) *Buffer {
	b := Get(len(p))
	copy(b.Bytes, p)
	return b
}

// Release gives the buffer back. A nil one is ignored.
func (b *Buffer) Release() {
	if b != nil {
		b.next = nil
		if b.class == borrowedClass {
			b.Bytes = nil
		} else if b.block != nil {
			b.block.free()
		}
		pools[b.class].Put(b)
	}
}

// borrow returns a buffer that stands for p, and has no room beyond it.
func borrow(p []byte) *Buffer {
	b, ok := pools[borrowedClass].Get().(*Buffer)
	if !ok {
		b = &Buffer{class: borrowedClass}
	}
	b.Bytes = p[:len(p):len(p)]
	return b
}

func classOf(sizeBytes int) (class, capacity int) {
	if sizeBytes <= 1<<minShift {
		return 0, 1 << minShift
	}
	shift := bits.Len(uint(sizeBytes-1)) - 1
	stepBytes := 1 << (shift - stepsShift)
	steps := (sizeBytes - 1<<shift + stepBytes - 1) / stepBytes
	return (shift-minShift)<<stepsShift + steps, 1<<shift + steps*stepBytes
}
