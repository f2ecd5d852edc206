package shm

import (
	"sync/atomic"
	"unsafe"
)

// The layout of version 1. It is frozen: old libraries attach to new gateways.
const (
	minRingBytes = 64 << 10
	maxRingBytes = 64 << 20

	controlBytes = 4096
	// lineBytes keeps words apart on processors that fetch cache lines in pairs.
	lineBytes = 128

	tailOffset         = 0 * lineBytes
	headOffset         = 1 * lineBytes
	readerAsleepOffset = 2 * lineBytes
	writerAsleepOffset = 3 * lineBytes
	ringControlBytes   = 4 * lineBytes

	clientToServer = 0
	serverToClient = 1

	// headerBytes is also the alignment of records.
	headerBytes = 8
	// wrapMark in place of a length says that the next record is at offset 0.
	wrapMark = 0xFFFFFFFF
)

func validRing(ringBytes int) bool {
	return ringBytes >= minRingBytes && ringBytes <= maxRingBytes && ringBytes&(ringBytes-1) == 0
}

// messageLimitBytes is the most that always fits an empty ring, wherever it stands.
func messageLimitBytes(ringBytes int) int { return ringBytes/2 - headerBytes }

func segmentBytes(ringBytes int) int { return controlBytes + 2*ringBytes }

func recordBytes(messageBytes int) uint64 {
	return uint64(headerBytes+messageBytes+headerBytes-1) &^ (headerBytes - 1)
}

// ring is a view of one direction. Tail and head count the bytes ever written
// and released. Go's atomics are sequentially consistent, which both the
// publication of records and the handshake before sleep rely on.
type ring struct {
	tail, head                 *atomic.Uint64
	readerAsleep, writerAsleep *atomic.Uint32
	data                       []byte
}

func ringOf(segment []byte, direction int) ring {
	ringBytes := (len(segment) - controlBytes) / 2
	control := segment[direction*ringControlBytes:]
	return ring{
		tail:         (*atomic.Uint64)(unsafe.Pointer(&control[tailOffset])),
		head:         (*atomic.Uint64)(unsafe.Pointer(&control[headOffset])),
		readerAsleep: (*atomic.Uint32)(unsafe.Pointer(&control[readerAsleepOffset])),
		writerAsleep: (*atomic.Uint32)(unsafe.Pointer(&control[writerAsleepOffset])),
		data:         segment[controlBytes+direction*ringBytes:][:ringBytes:ringBytes],
	}
}

func (r *ring) sizeBytes() uint64 { return uint64(len(r.data)) }

func (r *ring) offset(position uint64) uint64 { return position & (r.sizeBytes() - 1) }

// lengthAt reads a length exactly once, so that what is checked is what is used.
func (r *ring) lengthAt(offset uint64) uint32 {
	return (*atomic.Uint32)(unsafe.Pointer(&r.data[offset])).Load()
}

// claim reports whether the other side sleeps, and takes on the duty to wake it.
func claim(asleep *atomic.Uint32) bool { return asleep.Load() != 0 && asleep.Swap(0) != 0 }
