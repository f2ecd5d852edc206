package client

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/internal/link"
)

const (
	// pollTime is how long a goroutine polls in vain before it sleeps.
	pollTime     = 2 * time.Millisecond
	pollsPerLook = 256
	// A yield that takes crowdedTime shows that the core is shared. Polling then
	// costs a time slice where sleeping costs a wake-up, so each time doubles the
	// number of waits that go straight to sleep.
	crowdedTime  = 200 * time.Microsecond
	maxPollSkips = 4095
)

// poller lets one waiting goroutine at a time read the client's links itself.
type poller struct {
	enabled bool
	busy    atomic.Bool
	// These belong to whoever has set busy.
	skips, penalty int

	mu    sync.Mutex
	links atomic.Pointer[[]*link.Link] // replaced under mu, never changed
}

func (p *poller) change(edit func([]*link.Link) []*link.Link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	links := edit(slices.Clone(p.running()))
	p.links.Store(&links)
}

func (p *poller) running() []*link.Link {
	if links := p.links.Load(); links != nil {
		return *links
	}
	return nil
}

// wait takes done and returns true, or returns false if stop closes first.
func (p *poller) wait(done signal, stop <-chan struct{}) bool {
	if p.enabled {
		if p.poll(done) {
			return true
		}
		if !p.busy.Load() {
			p.recall()
		}
	}
	if stop == nil {
		<-done
		return true
	}
	select {
	case <-done:
		return true
	case <-stop:
		return false
	}
}

func (p *poller) poll(done signal) bool {
	if !p.busy.CompareAndSwap(false, true) {
		return false
	}
	if p.skips > 0 {
		p.skips--
	} else if p.spin(done) {
		p.penalty -= (p.penalty + 63) / 64
	} else {
		p.penalty = min(2*p.penalty+1, maxPollSkips)
		p.skips = p.penalty
	}
	p.busy.Store(false)
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// spin polls until done or pollTime, and reports whether it had the core to itself.
func (p *poller) spin(done signal) bool {
	var start, look time.Time
	for polls := 1; len(done) == 0; polls++ {
		for _, l := range p.running() {
			l.Poll()
		}
		if polls%pollsPerLook != 0 {
			continue
		}
		if look = time.Now(); start.IsZero() {
			start = look
		}
		// The process that owes the answer may be waiting for this very core.
		_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
		if now := time.Now(); now.Sub(look) > crowdedTime {
			return false
		} else if now.Sub(start) > pollTime {
			break
		}
	}
	return true
}

func (p *poller) recall() {
	for _, l := range p.running() {
		l.Recall()
	}
}
