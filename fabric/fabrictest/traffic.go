package fabrictest

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/seamgate/seamgate/fabric"
)

func bothEndsDescribeTheSameLink(p *pair) {
	a, b := p.a.Info(), p.b.Info()
	for _, info := range []fabric.Info{a, b} {
		if _, err := fabric.ParseTransport(string(info.Transport)); err != nil {
			p.t.Error(err)
		}
		if info.Remote == "" || info.MaxMessageBytes < fabric.MinMessageBytes || info.Receives < fabric.MinReceives {
			p.t.Errorf("%+v offers less than every transport must", info)
		}
	}
	if a.Transport != b.Transport || a.MaxMessageBytes != b.MaxMessageBytes ||
		a.Encrypted != b.Encrypted || !bytes.Equal(a.Binding, b.Binding) {
		p.t.Errorf("the ends disagree: %+v and %+v", a, b)
	}
	p.transfer(p.ab, 1)
}

func messagesOfEverySizeArrive(p *pair) {
	largest := p.a.Info().MaxMessageBytes
	var sizes []int
	for sizeBytes := 1; sizeBytes <= 17; sizeBytes++ {
		sizes = append(sizes, sizeBytes)
	}
	for power := 32; power < largest; power *= 2 {
		sizes = append(sizes, power-4, power-1, power, power+1)
	}
	p.transfer(p.ab, append(sizes, largest-1, largest, largest, 1)...)
}

func bothDirectionsFlowAtOnce(p *pair) {
	seed := rand.Uint64()
	p.t.Logf("seed %d", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	draw := func() []int {
		sizes := make([]int, 400)
		for i := range sizes {
			sizes[i] = 1 + random.IntN(p.a.Info().MaxMessageBytes>>random.IntN(10))
		}
		return sizes
	}
	there, back := draw(), draw()
	p.must(
		func() error { return p.ab.send(there...) }, func() error { return p.ab.expect(1, there...) },
		func() error { return p.ba.send(back...) }, func() error { return p.ba.expect(64, back...) },
	)
}

func everyRoundTripWakesTheReceiver(p *pair) {
	repeat := func(first, second func() error) func() error {
		return func() error {
			for range 200 {
				if err := first(); err != nil {
					return err
				}
				if err := second(); err != nil {
					return err
				}
			}
			return nil
		}
	}
	p.must(
		repeat(func() error { return p.ab.send(64) }, func() error { return p.ba.expect(4, 65) }),
		repeat(func() error { return p.ab.expect(4, 64) }, func() error { return p.ba.send(65) }),
	)
}

func commitSendsOnlyWhatItNames(p *pair) {
	largest := p.a.Info().MaxMessageBytes
	sizes := slices.Repeat([]int{3, largest / 2}, 24)
	p.must(func() error {
		for _, sizeBytes := range sizes {
			buf, err := reserve(p.a, largest)
			if err != nil {
				return err
			}
			paint(buf, 1<<16)
			p.a.Commit(0)
			p.a.Flush()
			if err := p.ab.put(largest, sizeBytes); err != nil {
				return err
			}
		}
		return flush(p.a)
	}, func() error { return p.ab.expect(8, sizes...) })
}

func aBatchStaysIntactUntilReleased(p *pair) {
	p.must(func() error {
		if err := p.ab.send(100); err != nil {
			return err
		}
		batch := make([][]byte, 4)
		if _, err := p.b.Recv(batch); err != nil {
			return err
		}
		defer p.b.Release()
		_, err := p.ab.fill()
		return errors.Join(err, verify(batch[0], 0, 100))
	})
}

func (p *pair) fill() (sizes []int) {
	p.t.Helper()
	p.must(func() (err error) {
		sizes, err = p.ab.fill()
		return err
	})
	return sizes
}

func aFullLinkResumes(p *pair) {
	for range 2 {
		sizes := p.fill()
		more := slices.Repeat(sizes[:1], 8)
		p.must(func() error {
			if err := p.a.WaitWritable(); err != nil {
				return err
			}
			return p.ab.send(more...)
		}, func() error { return p.ab.expect(4, slices.Concat(sizes, more)...) })
	}
}

func aWaitingWriterBlocksNothing(p *pair) {
	sizes := p.fill()
	waiter := p.start(p.a.WaitWritable)
	for range 10 {
		p.transfer(p.ba, 10)
		p.must(func() error {
			p.a.Flush()
			return nil
		})
	}
	reader := p.start(func() error { return p.ab.expect(4, sizes...) })
	if err := waiter(); err != nil {
		p.t.Fatal(err)
	}
	p.must(func() error { return flush(p.a) })
	if err := reader(); err != nil {
		p.t.Fatal(err)
	}
}
