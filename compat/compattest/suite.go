package compattest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/seamgate/seamgate/compat"
)

// Run checks adapter against the contract in package compat.
func Run(t *testing.T, adapter compat.Adapter) {
	for _, test := range []struct {
		name string
		run  func(*testing.T, compat.Adapter)
	}{
		{"EveryKindFlagAndNumberArrivesUnchanged", everyValue},
		{"DataOfEverySizeNearAMessageBoundaryArrives", boundarySizes},
		{"FloodsFinishAndFallSilent", floods},
		{"NoScheduleOverrunsOrDeadlocks", randomSchedules},
		{"WriteWithoutRoomLeavesTheFrame", noRoom},
		{"OverspendingIsDetected", overspending},
		{"TruncatedHelloIsRejected", truncatedHello},
		{"TruncatedMessageIsRejected", truncatedMessage},
		{"MessageThatChangesDuringDecodeDoesNoHarm", changingMessage},
		{"SendAndReceiveSidesRunAtOnce", concurrentSides},
		{"NothingIsAllocated", allocations},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, adapter) })
	}
}

func everyValue(t *testing.T, adapter compat.Adapter) {
	var frames []compat.Frame
	for i := range 256 {
		bit := uint64(1) << (i % 64)
		f := compat.Frame{Kind: compat.Data, Flags: compat.Flags(i), Path: bit, Offset: bit - 1, Ack: ^bit, Limit: math.MaxUint64}
		frames = append(frames, f)
		f.Kind, f.Payload = compat.Kind(max(i, 1)), noise[:compat.MaxControlBytes-i%5]
		frames = append(frames, f)
	}
	a, b := Connect(t, adapter, Smallest, Smallest)
	settle(t, newSender(a, frames), newSender(b, nil))
}

func boundarySizes(t *testing.T, adapter compat.Adapter) {
	frames := []compat.Frame{{Kind: compat.Data, Flags: compat.Fin, Offset: math.MaxUint64 - 100, Payload: noise}}
	for size := Smallest.MaxMessageBytes - 64; size < Smallest.MaxMessageBytes+8; size++ {
		frames = append(frames, compat.Frame{Kind: compat.Data, Flags: compat.Fin, Offset: 1<<16 - 1, Payload: noise[:size]})
	}
	a, b := Connect(t, adapter, Roomy, Smallest)
	settle(t, newSender(a, frames), newSender(b, frames))
}

func floods(t *testing.T, adapter compat.Adapter) {
	flood := slices.Repeat([]compat.Frame{{Kind: compat.Data, Payload: noise[:9000]}}, 80)
	for _, receives := range [][2]int{{4, 4}, {4, 5}, {5, 5}, {4, 64}, {7, 64}, {4, math.MaxInt32}, {math.MaxInt32, math.MaxInt32}} {
		for _, frames := range [][2][]compat.Frame{{flood, nil}, {nil, flood}, {flood, flood}} {
			limitsA, limitsB := Smallest, Smallest
			limitsA.Receives, limitsB.Receives = receives[0], receives[1]
			a, b := Connect(t, adapter, limitsA, limitsB)
			settle(t, newSender(a, frames[0]), newSender(b, frames[1]))
		}
	}
}

func randomSchedules(t *testing.T, adapter compat.Adapter) {
	const seeds = 400
	for seed := range uint64(seeds) {
		if !t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { randomSchedule(t, adapter, rand.New(rand.NewPCG(seed, 0))) }) {
			return
		}
	}
}

func randomSchedule(t *testing.T, adapter compat.Adapter, r *rand.Rand) {
	limits := func() compat.Limits {
		return compat.Limits{Receives: 4 + r.IntN(1<<r.IntN(5)), MaxMessageBytes: 8<<10 + r.IntN(1<<r.IntN(16))}
	}
	a, b := Connect(t, adapter, limits(), limits())
	var ends []*sender
	for _, e := range []*End{a, b} {
		frames := make([]compat.Frame, r.IntN(3)*r.IntN(30))
		for i := range frames {
			frames[i] = randomFrame(r)
		}
		ends = append(ends, newSender(e, frames))
	}
	for range r.IntN(600) {
		switch s := ends[r.IntN(2)]; r.IntN(9) {
		case 0, 1:
			s.write(1 + r.IntN(3))
		case 2, 3:
			s.Flush()
		case 4, 5:
			s.Decode(1 + r.IntN(4))
		case 6, 7:
			s.Release()
		default:
			s.RoomBytes = []int{0, r.IntN(20 << 10), math.MaxInt, math.MaxInt}[r.IntN(4)]
		}
	}
	// An idle transport is only sure to have room for the smallest message size.
	a.RoomBytes, b.RoomBytes = 8<<10<<r.IntN(6), 8<<10<<r.IntN(6)
	settle(t, ends[0], ends[1])
}

func noRoom(t *testing.T, adapter compat.Adapter) {
	a, b := Connect(t, adapter, Smallest, Roomy)
	s := newSender(a, []compat.Frame{{Kind: compat.Data, Flags: compat.Fin, Payload: noise[:20000]}})
	a.RoomBytes = 0
	for range 2 * Roomy.Receives { // failed attempts must cost no credit
		s.write(1)
		s.Flush()
	}
	checkArrived(t, s.all, s.queue)
	a.RoomBytes = math.MaxInt
	settle(t, s, newSender(b, nil))
}
