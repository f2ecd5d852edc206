package link

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/seamgate/seamgate/fabric"
)

// standbyTime is how long a link's own reader stays away after others have
// polled. It bounds the delay of a frame that arrives when they have stopped.
const standbyTime = 500 * time.Microsecond

// polling lets other goroutines read a link in its reader's place, so that a
// frame reaches the goroutine that waits for it with no wake-up.
type polling struct {
	// turn is held by whoever reads the link.
	turn   sync.Mutex
	polled atomic.Bool
	recall chan struct{}
	// These are under turn. handler is nil unless the link is running.
	handler Handler
	source  fabric.Poller
}

// Poll handles a batch of messages if one is at hand and nobody else is reading,
// and reports whether it did. It never blocks. For as long as it is called
// often, Run stands by.
func (l *Link) Poll() bool {
	p := &l.polling
	if !p.polled.Load() {
		p.polled.Store(true)
	}
	if !p.turn.TryLock() {
		return false
	}
	defer p.turn.Unlock()
	if p.handler == nil || p.source == nil || !p.source.Ready() {
		return false
	}
	if err := l.Step(p.handler); err != nil {
		p.handler = nil
		l.Close(err)
	}
	return true
}

// Recall has Run read again at once, for a goroutine that stops polling to sleep.
func (l *Link) Recall() { nudge(l.polling.recall) }

// read handles batches until the link fails or is closed.
func (l *Link) read(h Handler) error {
	p := &l.polling
	p.turn.Lock()
	defer p.turn.Unlock()
	p.source, _ = l.conn.(fabric.Poller)
	var err error
	for p.handler = h; err == nil && p.handler != nil; {
		if err = l.Step(h); err == nil && p.polled.Load() {
			p.turn.Unlock()
			l.standBy()
			p.turn.Lock()
		}
	}
	p.handler = nil
	return err
}

func (l *Link) standBy() {
	p := &l.polling
	ticker := time.NewTicker(standbyTime)
	defer ticker.Stop()
	for p.polled.Swap(false) {
		select {
		case <-ticker.C:
		case <-p.recall:
			p.polled.Store(false)
			return
		case <-l.done:
			return
		}
	}
}
