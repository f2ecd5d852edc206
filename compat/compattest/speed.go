package compattest

import (
	"bytes"
	"fmt"
	"sync"
	"testing"

	"github.com/seamgate/seamgate/compat"
)

// arena is an Output and a Sink that allocates nothing.
type arena struct {
	memory   []byte
	used     int
	messages [][]byte
}

func (a *arena) Reserve(sizeBytes int) []byte { return a.memory[a.used:][:sizeBytes] }

func (a *arena) Commit(sizeBytes int) {
	if sizeBytes > 0 {
		a.messages = append(a.messages, a.memory[a.used:][:sizeBytes])
		a.used += sizeBytes
	}
}

func (*arena) Frame(*compat.Frame) {}

// newPump returns a function that carries frames of one size across a link.
func newPump(t testing.TB, adapter compat.Adapter, payloadBytes int) func(frames int) {
	const batchFrames = 32
	from, to := start(t, adapter, Roomy, Roomy), start(t, adapter, Roomy, Roomy)
	link := &arena{memory: make([]byte, Roomy.Receives*Roomy.MaxMessageBytes), messages: make([][]byte, 0, Roomy.Receives)}
	pass := func(from, to compat.Codec) {
		from.Flush(link)
		for _, msg := range link.messages {
			if err := to.Decode(msg, link); err != nil {
				t.Fatal(err)
			}
		}
		link.used, link.messages = 0, link.messages[:0]
		to.Reposted()
	}
	f := new(compat.Frame)
	return func(frames int) {
		for i := range frames {
			*f = compat.Frame{Kind: compat.Data, Path: 5, Offset: 1 << 30, Ack: 1 << 20, Limit: 1 << 21, Payload: noise[:payloadBytes]}
			for done := false; !done; {
				if done = from.Write(link, f); !done || (frames-i)%batchFrames == 1 {
					pass(from, to)
					pass(to, from)
				}
			}
		}
	}
}

func allocations(t *testing.T, adapter compat.Adapter) {
	for _, payloadBytes := range []int{0, 64, 100 << 10} {
		pump := newPump(t, adapter, payloadBytes)
		if n := testing.AllocsPerRun(5, func() { pump(100) }); n != 0 {
			t.Errorf("%v allocations for 100 frames of %d bytes", n, payloadBytes)
		}
	}
}

// Benchmark measures writing and decoding a frame, credit included.
func Benchmark(b *testing.B, adapter compat.Adapter) {
	for _, payloadBytes := range []int{64, 4 << 10, 1 << 20} {
		b.Run(fmt.Sprint(payloadBytes, "B"), func(b *testing.B) {
			pump := newPump(b, adapter, payloadBytes)
			b.SetBytes(int64(payloadBytes))
			b.ReportAllocs()
			b.ResetTimer()
			pump(b.N)
		})
	}
}

// pipe is an Output whose messages another goroutine takes.
type pipe struct {
	reserved []byte
	messages chan []byte
}

func (p *pipe) Reserve(sizeBytes int) []byte { return p.reserved[:sizeBytes] }

func (p *pipe) Commit(sizeBytes int) {
	if sizeBytes > 0 {
		p.messages <- bytes.Clone(p.reserved[:sizeBytes])
	}
}

// concurrentSides locks only what the contract demands, for the race detector
// to judge the rest.
func concurrentSides(t *testing.T, adapter compat.Adapter) {
	const frames = 2000
	var pipes [2]*pipe
	for i := range pipes {
		pipes[i] = &pipe{reserved: make([]byte, Smallest.MaxMessageBytes), messages: make(chan []byte, Smallest.Receives+1)}
	}
	var writers, readers sync.WaitGroup
	var arrived [2]uint64
	for i, out := range pipes {
		codec, sendSide := start(t, adapter, Smallest, Smallest), sync.NewCond(new(sync.Mutex))
		writers.Add(1) // done when the last frame has arrived
		writers.Go(func() {
			for n := range uint64(frames) {
				sendSide.L.Lock()
				for !codec.Write(out, &compat.Frame{Kind: compat.Ping, Offset: n}) {
					codec.Flush(out)
					sendSide.Wait()
				}
				codec.Flush(out)
				sendSide.L.Unlock()
			}
		})
		sink := sinkFunc(func(f *compat.Frame) {
			if f.Offset != arrived[i] {
				t.Errorf("frame %d arrived in place of %d", f.Offset, arrived[i])
			}
			if arrived[i]++; arrived[i] == frames {
				writers.Done()
			}
		})
		readers.Go(func() {
			for msg := <-pipes[1-i].messages; msg != nil; msg = <-pipes[1-i].messages {
				if err := codec.Decode(msg, sink); err != nil {
					panic(err) // the other goroutines would wait for ever
				}
				sendSide.L.Lock()
				codec.Reposted()
				codec.Flush(out)
				sendSide.L.Unlock()
				sendSide.Signal()
			}
		})
	}
	writers.Wait()
	for _, p := range pipes {
		p.messages <- nil // the spare place in the channel is for this
	}
	readers.Wait()
}
