package fabrictest

import (
	"fmt"
	"testing"

	"github.com/seamgate/seamgate/fabric"
)

// Bench measures round trips and one-way streams between two goroutines. Each
// call of connect returns the two ends of a new link.
func Bench(b *testing.B, connect func(b *testing.B) (near, far fabric.Link)) {
	for _, sizeBytes := range []int{64, 4 << 10, 64 << 10} {
		run := func(name string, burst func(receives int) int) {
			b.Run(fmt.Sprintf("%s/%dB", name, sizeBytes), func(b *testing.B) {
				near, far := connect(b)
				measure(b, near, far, min(sizeBytes, near.Info().MaxMessageBytes), burst(far.Info().Receives))
			})
		}
		run("RoundTrip", func(int) int { return 1 })
		run("Stream", func(receives int) int { return min(receives/2, 512) })
	}
}

// measure sends bursts of messages, each of which the far end answers once.
func measure(b *testing.B, near, far fabric.Link, sizeBytes, burst int) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		batch, answer := make([][]byte, 64), make([]byte, 1)
		for take(far, batch, burst) == nil {
			if give(far, answer, 1) != nil {
				return
			}
		}
	}()
	defer func() {
		_, _ = near.Close(), far.Close()
		<-done
		near.Free()
		far.Free()
	}()
	batch, payload := make([][]byte, 1), make([]byte, sizeBytes)
	b.SetBytes(int64(sizeBytes))
	b.ReportAllocs()
	b.ResetTimer()
	for sent := 0; sent < b.N; sent += burst {
		if err := give(near, payload, burst); err != nil {
			b.Fatal(err)
		}
		if err := take(near, batch, 1); err != nil {
			b.Fatal(err)
		}
	}
	b.StopTimer()
}

func give(link fabric.Link, payload []byte, count int) error {
	for range count {
		buf, err := reserve(link, len(payload))
		if err != nil {
			return err
		}
		link.Commit(copy(buf, payload))
	}
	return flush(link)
}

func take(link fabric.Link, batch [][]byte, count int) error {
	for count > 0 {
		n, err := link.Recv(batch)
		if err != nil {
			return err
		}
		link.Release()
		count -= n
	}
	return nil
}
