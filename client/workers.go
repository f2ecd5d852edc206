package client

import (
	"sync/atomic"

	"github.com/seamgate/seamgate/internal/list"
)

const (
	// maxRunning bounds the handlers of one service that run at once, at each depth. Further
	// calls wait, and in time hold their callers back.
	maxRunning = 4096
	// maxIdleWorkers are kept, so that a call seldom pays for a new goroutine.
	maxIdleWorkers = 64
)

// workers runs the jobs of all of a client's services, which take turns. Only
// one goroutine at a time is on its way to the queue, and it sends for the next
// if it leaves jobs behind. So quick handlers share a goroutine, and slow ones
// get one each.
type workers struct {
	client  *Client
	rouse   signal
	closing chan struct{}
	// readers counts the links' readers that will look at quick before they sleep.
	readers   atomic.Int32
	lastJobAt atomic.Int64 // in the endpoint's time

	// The endpoint's lock guards the rest.
	ready, quick list.List[*level]
	idle         int
	running      int // handlers
	coming       bool
	closed       bool
}

// schedule finds a goroutine for h's next job, if it has one.
func (w *workers) schedule(h *level) {
	switch {
	case h.Listed() || !h.records.Ready() || h.running >= maxRunning:
	case h.pace.quick() && w.readers.Load() > 0:
		w.quick.PushBack(h)
	default:
		w.assign(h)
	}
}

func (w *workers) assign(h *level) {
	w.ready.PushBack(h)
	w.sendFor()
}

func (w *workers) sendFor() {
	if w.coming {
		return
	}
	if w.coming = true; w.idle > 0 && !w.closed {
		w.idle--
		w.rouse.raise()
	} else {
		go w.work()
	}
}

func (w *workers) close() {
	w.closed = true
	close(w.closing)
}

func (w *workers) work() {
	c := w.client
	c.endpoint.Lock()
	for w.coming = false; ; {
		if h := w.ready.PopFront(); h != nil {
			if job := h.records.Next(); job != nil {
				if w.ready.Len() > 0 {
					w.sendFor()
				}
				h.run(job, nil)
			}
			continue
		}
		// A second idle worker would be roused in place of the one that polls.
		if w.idle >= maxIdleWorkers || w.idle > 0 && c.poller.enabled || w.closed {
			c.unlockSending()
			return
		}
		w.idle++
		c.unlockSending()
		c.poller.wait(w.rouse, w.closing)
		c.endpoint.Lock()
		w.coming = false
	}
}
