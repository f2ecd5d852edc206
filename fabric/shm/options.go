package shm

import (
	"cmp"
	"fmt"
)

const (
	defaultRingBytes = 512 << 10
	// largestMessageBytes is 64 KiB of payload and its headers.
	largestMessageBytes = 65 << 10
	// receives costs no memory: a full ring holds the sender back by itself.
	receives = 4096
)

// Options tunes one end of a link. The zero value is a good default, and the
// two ends need not agree.
type Options struct {
	// RingBytes is the size of each direction's ring: a power of two from
	// 64 KiB to 64 MiB, 512 KiB by default. The smaller of the two ends' wishes
	// is used. A larger ring means fewer sleeps, and more memory and cache misses.
	RingBytes int
}

func (o Options) ringBytes() int { return cmp.Or(o.RingBytes, defaultRingBytes) }

func (o Options) check() error {
	if !validRing(o.ringBytes()) {
		return fmt.Errorf("a ring of %d bytes is not possible: use a power of two from %d to %d", o.RingBytes, minRingBytes, maxRingBytes)
	}
	return nil
}

// MemoryBytes returns the most that a link maps, in either role.
func MemoryBytes(opts Options) int { return segmentBytes(opts.ringBytes()) }

// Wide returns the options for a link that may carry bulk traffic. Larger rings
// than its own gain nothing.
func Wide() Options { return Options{RingBytes: 2 * defaultRingBytes} }
