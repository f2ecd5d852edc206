package compattest

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/seamgate/seamgate/compat"
)

// The limits that most tests use: the least a transport offers, and a typical one.
var (
	Smallest = compat.Limits{Receives: 4, MaxMessageBytes: 8 << 10}
	Roomy    = compat.Limits{Receives: 64, MaxMessageBytes: 64 << 10}
)

// noise is the source of all payloads.
var noise = func() []byte {
	b := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}()

func randomFrame(r *rand.Rand) compat.Frame {
	number := func() uint64 { return r.Uint64() >> r.IntN(65) }
	f := compat.Frame{Kind: compat.Data, Flags: compat.Flags(r.Uint32()), Path: number(), Offset: number(), Ack: number(), Limit: number()}
	size := r.IntN(1 << r.IntN(17))
	if r.IntN(3) == 0 {
		f.Kind, size = compat.Kind(2+r.IntN(254)), min(size, compat.MaxControlBytes)
	}
	f.Payload = noise[r.IntN(1024):][:size]
	return f
}

// sender is an end with frames to write.
type sender struct {
	*End
	all, queue []compat.Frame
}

func newSender(e *End, frames []compat.Frame) *sender {
	return &sender{End: e, all: frames, queue: slices.Clone(frames)}
}

func (s *sender) write(count int) {
	for ; count > 0 && len(s.queue) > 0 && s.Write(&s.queue[0]); count-- {
		s.queue = s.queue[1:]
	}
}

// settle runs the link until it is silent, and checks that all has arrived.
func settle(t *testing.T, a, b *sender) {
	t.Helper()
	// Answers to answers must at least halve, so few rounds may carry no frame.
	const maxIdleRounds = 40
	a.Release()
	b.Release()
	for idle := 0; ; idle++ {
		for _, s := range []*sender{a, b} {
			s.write(len(s.queue))
			s.Flush()
		}
		if len(a.Inbox)+len(b.Inbox) == 0 {
			break
		}
		before := len(a.Frames) + len(b.Frames)
		a.Receive()
		b.Receive()
		if len(a.Frames)+len(b.Frames) > before {
			idle = 0
		} else if idle > maxIdleRounds {
			t.Fatal("the ends answer each other for ever")
		}
	}
	if len(a.queue)+len(b.queue) > 0 {
		t.Fatalf("deadlock: the link is silent with %d and %d frames to write", len(a.queue), len(b.queue))
	}
	checkArrived(t, a.all, b.Frames)
	checkArrived(t, b.all, a.Frames)
}

// checkArrived requires got to be sent, with only Data cut, and only by Frame.Cut.
func checkArrived(t *testing.T, sent, got []compat.Frame) {
	t.Helper()
	for i, rest := range sent {
		for last := false; !last; got = got[1:] {
			if len(got) == 0 {
				t.Fatalf("frame %d of %d did not arrive whole", i, len(sent))
			}
			have, want := got[0], rest
			size := len(have.Payload)
			if last = rest.Kind != compat.Data || size == 0 || size >= len(rest.Payload); !last {
				want = rest.Cut(size)
			}
			if numbers(have) != numbers(want) || !bytes.Equal(have.Payload, want.Payload) {
				t.Fatalf("frame %d arrived as %v, want %v and the same payload", i, numbers(have), numbers(want))
			}
		}
	}
	if len(got) > 0 {
		t.Fatalf("%d frames arrived that were never sent", len(got))
	}
}

func numbers(f compat.Frame) [7]uint64 {
	return [7]uint64{uint64(f.Kind), uint64(f.Flags), f.Path, f.Offset, f.Ack, f.Limit, uint64(len(f.Payload))}
}
