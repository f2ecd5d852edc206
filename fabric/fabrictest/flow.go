package fabrictest

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/seamgate/seamgate/fabric"
)

// patience only turns a hang into a failure; no test passes by being quick.
const patience = 2 * time.Minute

var errStopped = errors.New("the test ended")

// flow is one direction of a link. Its credits stand in for a wire version's.
type flow struct {
	from, to       fabric.Link
	inFlight       chan struct{}
	stopped        <-chan struct{}
	sent, received int
}

// pair is a link under test, with the goroutines that use it.
type pair struct {
	t      *testing.T
	a, b   fabric.Link
	ab, ba *flow
	users  sync.WaitGroup
}

func newPair(t *testing.T, a, b fabric.Link) *pair {
	stopped := make(chan struct{})
	direct := func(from, to fabric.Link) *flow {
		return &flow{from: from, to: to, inFlight: make(chan struct{}, to.Info().Receives), stopped: stopped}
	}
	p := &pair{t: t, a: a, b: b, ab: direct(a, b), ba: direct(b, a)}
	t.Cleanup(func() {
		close(stopped)
		_, _ = a.Close(), b.Close()
		p.users.Wait()
		a.Free()
		b.Free()
	})
	return p
}

// start runs job in the background. The function that it returns waits for it.
func (p *pair) start(job func() error) (wait func() error) {
	done := make(chan error, 1)
	p.users.Go(func() { done <- job() })
	return func() error {
		p.t.Helper()
		select {
		case err := <-done:
			return err
		case <-time.After(patience):
			p.t.Fatalf("still blocked after %v", patience)
			return nil
		}
	}
}

// must runs the jobs at the same time, and fails the test if one fails.
func (p *pair) must(jobs ...func() error) {
	p.t.Helper()
	results := make(chan error, len(jobs))
	for _, job := range jobs {
		p.users.Go(func() { results <- job() })
	}
	for range jobs {
		select {
		case err := <-results:
			if err != nil {
				p.t.Fatal(err)
			}
		case <-time.After(patience):
			p.t.Fatalf("still blocked after %v", patience)
		}
	}
}

// transfer sends messages of these sizes and checks that they arrive.
func (p *pair) transfer(f *flow, sizes ...int) {
	p.t.Helper()
	p.must(func() error { return f.send(sizes...) }, func() error { return f.expect(16, sizes...) })
}

var noise = sync.OnceValue(func() []byte {
	b := make([]byte, 1<<16)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
})

// paint fills buf with the content of the message of that number.
func paint(buf []byte, number int) []byte {
	source := noise()[number*7919%len(noise()):]
	for rest := buf; len(rest) > 0; source = noise() {
		rest = rest[copy(rest, source):]
	}
	return buf
}

func verify(got []byte, number, sizeBytes int) error {
	if len(got) != sizeBytes {
		return fmt.Errorf("message %d has %d bytes, want %d", number, len(got), sizeBytes)
	}
	if !bytes.Equal(got, paint(make([]byte, sizeBytes), number)) {
		return fmt.Errorf("message %d, of %d bytes, has the wrong content", number, sizeBytes)
	}
	return nil
}

func flush(link fabric.Link) error {
	for !link.Flush() {
		if err := link.WaitWritable(); err != nil {
			return err
		}
	}
	return nil
}

func reserve(link fabric.Link, sizeBytes int) ([]byte, error) {
	for {
		if buf := link.Reserve(sizeBytes); buf != nil {
			if len(buf) != sizeBytes {
				return nil, fmt.Errorf("asked to reserve %d bytes, got %d", sizeBytes, len(buf))
			}
			return buf, nil
		}
		link.Flush()
		if err := link.WaitWritable(); err != nil {
			return nil, err
		}
	}
}

func (f *flow) takeCredit() error {
	if len(f.inFlight) == cap(f.inFlight) {
		if err := flush(f.from); err != nil {
			return err
		}
	}
	select {
	case f.inFlight <- struct{}{}:
		return nil
	case <-f.stopped:
		return errStopped
	}
}

// put commits the next message, in a reservation that may be larger.
func (f *flow) put(reserveBytes, sizeBytes int) error {
	if err := f.takeCredit(); err != nil {
		return err
	}
	buf, err := reserve(f.from, reserveBytes)
	if err != nil {
		return err
	}
	paint(buf[:sizeBytes], f.sent)
	f.from.Commit(sizeBytes)
	f.sent++
	return nil
}

func (f *flow) send(sizes ...int) error {
	for _, sizeBytes := range sizes {
		if err := f.put(sizeBytes, sizeBytes); err != nil {
			return err
		}
	}
	return flush(f.from)
}

func (f *flow) expect(batchLen int, sizes ...int) error {
	batch := make([][]byte, batchLen)
	for len(sizes) > 0 {
		n, err := f.to.Recv(batch[:min(batchLen, len(sizes))])
		if err != nil || n < 1 {
			return errors.Join(fmt.Errorf("received %d messages where message %d was due", n, f.received), err)
		}
		for i, message := range batch[:n] {
			if err := verify(message, f.received, sizes[i]); err != nil {
				return err
			}
			f.received++
		}
		f.to.Release()
		for range n {
			<-f.inFlight
		}
		sizes = sizes[n:]
	}
	return nil
}

// fill commits the largest messages, with nobody receiving, until the
// transport pushes back or the credits run out. It returns their sizes.
func (f *flow) fill() (sizes []int, err error) {
	const boundBytes = 128 << 20
	sizeBytes := f.from.Info().MaxMessageBytes
	for len(f.inFlight) < cap(f.inFlight) {
		buf := f.from.Reserve(sizeBytes)
		if buf == nil {
			f.from.Flush()
			break
		}
		f.inFlight <- struct{}{}
		paint(buf, f.sent)
		f.from.Commit(sizeBytes)
		f.sent++
		sizes = append(sizes, sizeBytes)
		f.from.Flush()
		if len(sizes)*sizeBytes > boundBytes {
			return nil, fmt.Errorf("the link took %d bytes that nobody reads, and never pushed back", boundBytes)
		}
	}
	return sizes, nil
}
