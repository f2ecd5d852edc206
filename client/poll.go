package client

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seamgate/seamgate/internal/link"
)

const (
	// pollTime is how long a goroutine polls in vain before it sleeps.
	pollTime     = 2 * time.Millisecond
	pollsPerLook = 256
)

// poller lets one waiting goroutine at a time read the client's links itself.
type poller struct {
	enabled bool
	busy    atomic.Bool

	mu    sync.Mutex
	links atomic.Pointer[[]*link.Link] // replaced under mu, never changed
}

// run reads l until it or the client ends, and returns the cause.
func (c *Client) run(l *link.Link, h link.Handler) error {
	defer context.AfterFunc(c.life, func() { l.Close(ErrClosed) })()
	c.poller.change(func(links []*link.Link) []*link.Link { return append(links, l) })
	defer c.poller.change(func(links []*link.Link) []*link.Link {
		return slices.DeleteFunc(links, func(other *link.Link) bool { return other == l })
	})
	return l.Run(h)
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
	var start time.Time
	for polls := 1; len(done) == 0; polls++ {
		for _, l := range p.running() {
			l.Poll()
		}
		if polls == pollsPerLook {
			start = time.Now()
		} else if polls%pollsPerLook == 0 && time.Since(start) > pollTime {
			break
		}
	}
	p.busy.Store(false)
	select {
	case <-done:
		return true
	default:
		return false
	}
}

func (p *poller) recall() {
	for _, l := range p.running() {
		l.Recall()
	}
}
