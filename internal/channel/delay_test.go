package channel_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
)

// wire is one direction of a path with a delay and a rate.
type wire struct {
	now            *time.Duration
	delay          time.Duration
	bytesPerSecond int
	freeAt         time.Duration
	frames         []compat.Frame
	arrivals       []time.Duration
}

func (w *wire) Send(f *compat.Frame) {
	sent := *f
	if f.Kind != compat.Data {
		sent.Payload = bytes.Clone(f.Payload)
	}
	w.freeAt = max(w.freeAt, *w.now) + time.Duration(len(f.Payload))*time.Second/time.Duration(w.bytesPerSecond)
	w.frames, w.arrivals = append(w.frames, sent), append(w.arrivals, w.freeAt+w.delay)
}

func (w *wire) deliver(to *channel.Channel) {
	for len(w.frames) > 0 && w.arrivals[0] <= *w.now {
		to.Receive(&w.frames[0], func() time.Duration { return *w.now }, drain{})
		w.frames, w.arrivals = w.frames[1:], w.arrivals[1:]
	}
	to.Transmit()
}

type drain struct{}

func (drain) Take(p []byte) int { return len(p) }

// flightAfter floods a path, and returns how much the sender then keeps in flight.
func flightAfter(t *testing.T, oneWay time.Duration, bytesPerSecond int) int {
	var now time.Duration
	there, back := &wire{now: &now, delay: oneWay, bytesPerSecond: bytesPerSecond}, &wire{now: &now, delay: oneWay, bytesPerSecond: bytesPerSecond}
	terms, quota := channel.Terms{Target: ident.Target{Service: "s"}, Channel: ident.New(), Kind: channel.Stream}, &channel.Quota{LimitBytes: 1 << 30}
	sender, _ := channel.New(terms, true, quota, there)
	receiver, _ := channel.New(terms, false, quota, back)
	sender.Time(func() time.Duration { return now })
	sender.Ask(now)
	receiver.Attach(&there.frames[0], 1)
	receiver.Accept(ident.New(), ident.New(), 0)
	there.frames, there.arrivals = nil, nil
	content := make([]byte, 16<<20)
	for ; now < 2*time.Second; now += 100 * time.Microsecond {
		back.deliver(sender)
		sender.Lend(nil, content[:sender.Room()])
		sender.Want()
		sender.Transmit()
		there.deliver(receiver)
	}
	if sender.Phase() != channel.Flowing {
		t.Fatalf("the channel ended: %+v", sender.Ending())
	}
	return sender.KeptBytes()
}

func TestTheFlightGrowsToFitALongPathAndNotAFullOne(t *testing.T) {
	const rate = 100 << 20
	if got, pathBytes := flightAfter(t, 25*time.Millisecond, rate), rate/20; got < pathBytes {
		t.Errorf("%d bytes are in flight on a path that holds %d", got, pathBytes)
	}
	for _, short := range []struct{ bytesPerSecond, leastBytes, mostBytes int }{
		{rate / 10, 192 << 10, 256 << 10},
		{rate, 256 << 10, rate / 200}, // 5 ms
		{rate * 10, 640 << 10, 1 << 20},
	} {
		if got := flightAfter(t, 100*time.Microsecond, short.bytesPerSecond); got < short.leastBytes || got > short.mostBytes {
			t.Errorf("%d bytes are in flight on a short path, want %+v", got, short)
		}
	}
}
