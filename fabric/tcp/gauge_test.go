package tcp

import (
	"testing"
	"time"
)

// flooded is a socket whose sender always has more, up to a flight of 256 KiB.
type flooded struct {
	gauge
	now reading
}

// run lets the network take so many bytes in each millisecond.
func (f *flooded) run(millis, bytesPerMilli int, peerFull bool) {
	for range millis {
		gone := min(bytesPerMilli, f.now.unsentBytes)
		f.now.at, f.now.sentBytes = f.now.at.Add(time.Millisecond), f.now.sentBytes+int64(gone)
		if peerFull {
			f.now.peerFullMicros += 1000
		}
		if f.now.unsentBytes -= gone; f.limitBytes > 0 {
			f.now.unsentBytes = max(f.now.unsentBytes, f.limitBytes)
		} else {
			f.now.unsentBytes = 256 << 10
		}
		if f.due(f.now.at) {
			f.take(f.now)
		}
	}
}

func TestTheHostHoldsWhatASlowNetworkTakesInAFewMilliseconds(t *testing.T) {
	f := &flooded{now: reading{at: time.Unix(1, 0)}}
	for _, step := range []struct {
		name                             string
		millis, bytesPerMilli, wantBytes int
		peerFull                         bool
	}{
		{"1 Gbit", 1000, 125_000, 0, false},
		{"a peer that does not read", 1000, 0, 0, true},
		{"1 Gbit again", 100, 125_000, 0, false},
		{"20 Mbit", 50, 2500, 10_000, false},
		{"100 Mbit", 300, 12_500, 50_000, false},
		{"a peer that does not read, on a slow network", 1000, 0, 50_000, true},
		{"1 Mbit", 300, 125, minHeldBytes, false},
		{"10 Gbit", 200, 1_250_000, 0, false},
	} {
		if f.run(step.millis, step.bytesPerMilli, step.peerFull); f.limitBytes != step.wantBytes {
			t.Errorf("%s: the limit is %d bytes, want %d", step.name, f.limitBytes, step.wantBytes)
		}
	}
}

func TestBurstsThatLeaveAtOnceAreNotTakenForASlowNetwork(t *testing.T) {
	var g gauge
	for i := range int64(100) {
		// Each reading comes straight after a burst, which the device still has.
		if g.take(reading{at: time.Unix(i, 0), sentBytes: i * 64 << 10, deviceBytes: 96 << 10}); g.limitBytes != 0 {
			t.Fatalf("the limit is %d bytes", g.limitBytes)
		}
	}
}
