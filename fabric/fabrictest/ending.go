package fabrictest

import (
	"errors"
	"runtime"
	"sync/atomic"

	"github.com/seamgate/seamgate/fabric"
)

// startWaiters fills the link from a, and leaves a goroutine in each of a's
// two blocking methods. The result waits until both have reported an error.
func (p *pair) startWaiters() (wait func()) {
	p.fill()
	writer := p.start(func() error {
		for {
			if err := p.a.WaitWritable(); err != nil {
				return err
			}
			if _, err := p.ab.fill(); err != nil {
				p.t.Error(err)
				return err
			}
			runtime.Gosched()
		}
	})
	listening := make(chan struct{})
	reader := p.start(func() error {
		if err := p.ba.expect(1, 9); err != nil {
			p.t.Error(err)
		}
		close(listening)
		_, err := p.a.Recv(make([][]byte, 1))
		return err
	})
	p.must(func() error { return p.ba.send(9) }, func() error {
		<-listening
		return nil
	})
	return func() {
		p.t.Helper()
		if reader() == nil {
			p.t.Error("Recv returned a message that nobody sent")
		}
		_ = writer()
		p.checkEnded(p.a)
	}
}

func (p *pair) checkEnded(link fabric.Link) {
	p.t.Helper()
	p.must(func() error {
		if link.Reserve(1) != nil {
			link.Commit(0)
			return errors.New("an ended link lent a buffer")
		}
		link.Flush()
		if link.WaitWritable() == nil {
			return errors.New("an ended link is writable")
		}
		if _, err := link.Recv(make([][]byte, 1)); err == nil {
			return errors.New("an ended link reported its error only once")
		}
		return nil
	})
}

func closeWakesBothWaiters(p *pair) {
	wait := p.startWaiters()
	p.must(p.a.Close)
	wait()
	p.must(p.a.Close)
}

func peerCloseIsReported(p *pair) {
	wait := p.startWaiters()
	p.must(p.b.Close)
	wait()
}

func flushedMessagesComeBeforeClose(p *pair) {
	sizes := []int{1, 5000, 70}
	// Unread input is what makes a careless TCP close discard its output.
	p.must(func() error { return errors.Join(p.ba.send(5), p.ab.send(sizes...), p.a.Close()) })
	err := p.start(func() error {
		batch := make([][]byte, 1)
		for ; ; p.ab.received++ {
			if _, err := p.b.Recv(batch); err != nil {
				return nil //nolint:nilerr // The error is the expected end.
			}
			if p.ab.received == len(sizes) {
				return errors.New("received a message that nobody sent")
			}
			if err := verify(batch[0], p.ab.received, sizes[p.ab.received]); err != nil {
				return err
			}
			p.b.Release()
		}
	})()
	if err != nil {
		p.t.Fatal(err)
	}
	// A queue pair that is torn down drops the sends that it had not completed.
	if p.ab.received < len(sizes) && p.a.Info().Transport != fabric.RC {
		p.t.Errorf("%d of %d messages came before the error", p.ab.received, len(sizes))
	}
}

func lentBuffersStayValidAfterClose(p *pair) {
	p.must(func() error {
		if err := p.ba.send(4000); err != nil {
			return err
		}
		batch := make([][]byte, 1)
		if _, err := p.a.Recv(batch); err != nil {
			return err
		}
		reserved, err := reserve(p.a, 4000)
		if err != nil {
			return err
		}
		err = errors.Join(p.a.Close(), p.b.Close())
		runtime.GC()
		err = errors.Join(err, verify(paint(reserved, 7), 7, 4000), verify(batch[0], 0, 4000))
		p.a.Commit(len(reserved))
		p.a.Flush()
		p.a.Release()
		return err
	})
	p.checkEnded(p.a)
}

func closeIsSafeInTheMiddleOfTraffic(p *pair) {
	const sizeBytes = 3000
	var underWay []func() error
	var closing atomic.Bool
	for _, f := range []*flow{p.ab, p.ba} {
		flowing := make(chan struct{})
		p.start(func() error {
			for {
				if err := f.send(sizeBytes, sizeBytes); err != nil {
					return err
				}
			}
		})
		p.start(func() error {
			batch := make([][]byte, 1)
			for number := 0; ; number++ {
				if _, err := f.to.Recv(batch); err != nil {
					return err
				}
				if err := verify(batch[0], number, sizeBytes); err != nil {
					p.t.Error(err)
					return err
				}
				f.to.Release()
				// A closed end posts no receive, and could send no credit for one.
				if f.to == p.a && closing.Load() {
					continue
				}
				<-f.inFlight
				if number == 20 {
					close(flowing)
				}
			}
		})
		underWay = append(underWay, func() error {
			select {
			case <-flowing:
			case <-f.stopped:
			}
			return nil
		})
	}
	p.must(underWay...)
	closing.Store(true)
	p.must(p.a.Close, p.a.Close)
}
