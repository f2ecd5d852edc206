package compattest

import (
	"bytes"
	"testing"

	"github.com/seamgate/seamgate/compat"
)

type sinkFunc func(*compat.Frame)

func (fn sinkFunc) Frame(f *compat.Frame) { fn(f) }

// firstMessage returns what a fresh codec makes of frames.
func firstMessage(t testing.TB, adapter compat.Adapter, frames ...compat.Frame) []byte {
	a, b := Connect(t, adapter, Smallest, Smallest)
	newSender(a, frames).write(len(frames))
	a.Flush()
	return b.Inbox[0]
}

func samples() []compat.Frame {
	return []compat.Frame{
		{Kind: compat.Data, Flags: compat.Fin, Path: 3, Offset: 1 << 40, Ack: 1 << 63, Limit: 70000, Payload: noise[:301]},
		{Kind: compat.Open, Path: 1, Payload: noise[:9]},
		{Kind: compat.Ping, Offset: 7},
		{Kind: compat.Data},
	}
}

func overspending(t *testing.T, adapter compat.Adapter) {
	// The sender believes in far more receives than the victim has.
	cheat, tap := Connect(t, adapter, Roomy, Roomy)
	for range Smallest.Receives + 1 {
		cheat.Write(&compat.Frame{Kind: compat.Ping})
		cheat.Flush()
	}
	victim := start(t, adapter, Smallest, Roomy)
	for i, msg := range tap.Inbox {
		if err := victim.Decode(msg, tap); err != nil {
			if i == 0 || len(tap.Frames) != i {
				t.Fatalf("message %d was rejected after %d frames: %v", i, len(tap.Frames), err)
			}
			return
		}
	}
	t.Fatalf("%d messages were accepted into %d receives", len(tap.Inbox), Smallest.Receives)
}

func truncatedHello(t *testing.T, adapter compat.Adapter) {
	hello := adapter.Hello(Roomy)
	for size := range hello {
		if _, err := adapter.Start(Roomy, hello[:size:size]); err == nil {
			t.Errorf("the first %d of %d bytes were accepted", size, len(hello))
		}
	}
}

func truncatedMessage(t *testing.T, adapter compat.Adapter) {
	for _, f := range samples() {
		msg := firstMessage(t, adapter, f)
		for size := range msg {
			sink := sinkFunc(func(*compat.Frame) { t.Errorf("the first %d of %d bytes gave a frame", size, len(msg)) })
			if err := start(t, adapter, Smallest, Smallest).Decode(msg[:size:size], sink); err == nil {
				t.Errorf("the first %d of %d bytes were accepted", size, len(msg))
			}
		}
	}
}

func changingMessage(t *testing.T, adapter compat.Adapter) {
	for fill := range 256 {
		msg, frames := firstMessage(t, adapter, samples()...), 0
		_ = start(t, adapter, Smallest, Smallest).Decode(msg, sinkFunc(func(f *compat.Frame) {
			frames++
			checkDecoded(t, f)
			copy(msg, bytes.Repeat([]byte{byte(fill)}, len(msg)))
		}))
		if frames == 0 {
			t.Fatal("the message was never changed")
		}
	}
}

// checkDecoded requires a frame that any adapter's Write takes, since a relay
// passes it on unexamined.
func checkDecoded(t *testing.T, f *compat.Frame) {
	if f.Kind == 0 || f.Kind != compat.Data && len(f.Payload) > compat.MaxControlBytes {
		t.Fatalf("Decode gave kind %d with %d bytes", f.Kind, len(f.Payload))
	}
	if cap(f.Payload) != len(f.Payload) {
		t.Fatal("appending to the payload would write to the link's memory")
	}
}

// FuzzHello checks that a hello is either rejected or gives a codec that can
// send, and keeps to its own limits.
func FuzzHello(f *testing.F, adapter compat.Adapter) {
	f.Add(adapter.Hello(Smallest))
	f.Add(adapter.Hello(Roomy))
	f.Add(bytes.Repeat([]byte{0xff}, 8))
	f.Fuzz(func(t *testing.T, hello []byte) {
		codec, err := adapter.Start(Smallest, hello)
		if err != nil {
			return
		}
		a, b := Connect(t, adapter, Smallest, Roomy)
		a.Codec = codec
		a.Write(&compat.Frame{Kind: compat.Data, Payload: noise[:20000]})
		a.Flush()
		if len(b.Inbox) == 0 {
			t.Fatal("the hello was accepted, but nothing can be sent")
		}
	})
}

// FuzzDecode checks that whatever two messages yield can be relayed unchanged.
func FuzzDecode(f *testing.F, adapter compat.Adapter) {
	all := firstMessage(f, adapter, samples()...)
	f.Add(all, all)
	for _, sample := range samples() {
		a, b := Connect(f, adapter, Smallest, Smallest)
		for range 2 {
			a.Write(&sample)
			a.Flush()
		}
		f.Add(b.Inbox[0], b.Inbox[1])
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		victim, _ := Connect(t, adapter, Smallest, Smallest)
		sink := sinkFunc(func(f *compat.Frame) {
			checkDecoded(t, f)
			victim.Frame(f)
		})
		for _, msg := range [][]byte{first, second} {
			victim.Write(&compat.Frame{Kind: compat.Ping})
			victim.Flush()
			if victim.Codec.Decode(msg, sink) != nil {
				break
			}
			victim.Release()
		}
		a, b := Connect(t, adapter, Smallest, Smallest)
		settle(t, newSender(a, victim.Frames), newSender(b, nil))
	})
}
