package compattest

import (
	"bytes"
	"math"
	"testing"

	"github.com/seamgate/seamgate/compat"
)

// End is one end of a model link: its codec's Output, and its Sink.
type End struct {
	Codec compat.Codec
	// Inbox is the messages that have reached this end and await Decode.
	Inbox [][]byte
	// Frames is what Decode has yielded.
	Frames []compat.Frame
	// RoomBytes is how much this end may have sent and not yet released.
	RoomBytes int

	t        testing.TB
	limits   compat.Limits
	peer     *End
	reserved []byte
	// The messages toward this end that it has not released, decoded or not.
	held, heldBytes int
}

// Connect starts adapter at both ends of a model link.
func Connect(t testing.TB, adapter compat.Adapter, limitsA, limitsB compat.Limits) (a, b *End) {
	t.Helper()
	a = &End{t: t, limits: limitsA, RoomBytes: math.MaxInt, Codec: start(t, adapter, limitsA, limitsB)}
	b = &End{t: t, limits: limitsB, RoomBytes: math.MaxInt, Codec: start(t, adapter, limitsB, limitsA)}
	a.peer, b.peer = b, a
	return a, b
}

func start(t testing.TB, adapter compat.Adapter, local, peer compat.Limits) compat.Codec {
	t.Helper()
	codec, err := adapter.Start(local, adapter.Hello(peer))
	if err != nil {
		t.Fatalf("Start with %+v against %+v: %v", local, peer, err)
	}
	return codec
}

// Reserve implements compat.Output. The buffer is dirty, as a transport's is.
func (e *End) Reserve(sizeBytes int) []byte {
	if e.reserved != nil {
		e.t.Fatal("Reserve before the last reservation was committed")
	}
	if sizeBytes < 1 || sizeBytes > min(e.limits.MaxMessageBytes, e.peer.limits.MaxMessageBytes) {
		e.t.Fatalf("Reserve(%d) between %+v and %+v", sizeBytes, e.limits, e.peer.limits)
	}
	if sizeBytes > e.RoomBytes-e.peer.heldBytes {
		return nil
	}
	e.reserved = bytes.Repeat([]byte{0xa5}, sizeBytes)[:sizeBytes:sizeBytes]
	return e.reserved
}

// Commit implements compat.Output.
func (e *End) Commit(sizeBytes int) {
	if e.reserved == nil {
		e.t.Fatal("Commit without a reservation")
	}
	msg := e.reserved[:sizeBytes:sizeBytes]
	e.reserved = nil
	if sizeBytes == 0 {
		return
	}
	to := e.peer
	to.Inbox = append(to.Inbox, msg)
	to.held, to.heldBytes = to.held+1, to.heldBytes+sizeBytes
	if to.held > to.limits.Receives {
		e.t.Fatalf("overrun: %d messages in flight toward %d receives", to.held, to.limits.Receives)
	}
}

// Frame implements compat.Sink. It spoils f afterwards, as a relay may.
func (e *End) Frame(f *compat.Frame) {
	kept := *f
	kept.Payload = bytes.Clone(f.Payload)
	e.Frames = append(e.Frames, kept)
	*f = compat.Frame{Kind: 0xff, Flags: 0xff, Path: 0xff, Offset: 0xff, Ack: 0xff, Limit: 0xff, Payload: f.Payload}
}

// Write offers f to the codec, which may leave the rest in it.
func (e *End) Write(f *compat.Frame) bool { return e.Codec.Write(e, f) }

// Flush flushes the codec.
func (e *End) Flush() {
	e.Codec.Flush(e)
	if e.reserved != nil {
		e.t.Fatal("Flush left a reservation open")
	}
}

// Decode decodes up to count messages from the inbox.
func (e *End) Decode(count int) {
	count = min(count, len(e.Inbox))
	for _, msg := range e.Inbox[:count] {
		if err := e.Codec.Decode(msg, e); err != nil {
			e.t.Fatalf("a message of an honest peer was rejected: %v", err)
		}
	}
	e.Inbox = e.Inbox[count:]
}

// Release posts the receives of all decoded messages again.
func (e *End) Release() {
	e.held, e.heldBytes = len(e.Inbox), 0
	for _, msg := range e.Inbox {
		e.heldBytes += len(msg)
	}
	e.Codec.Reposted()
}

// Receive decodes and releases the whole inbox.
func (e *End) Receive() {
	e.Decode(len(e.Inbox))
	e.Release()
}
