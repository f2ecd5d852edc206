package membership

import (
	"context"
	"sync"
	"time"

	"github.com/seamgate/seamgate/internal/sleep"
)

// A death is held back until this boot has run for calmProbes probe intervals
// without a stall, and for at most maxHeldProbes.
const (
	calmProbes    = 5
	maxHeldProbes = 20
)

// stallWatch notices that the process has not run for a while. It is driven by
// memberlist's rounds of gossip, so that an idle gateway wakes no more often for it.
type stallWatch struct {
	// longestGap is the most that may pass between two rounds.
	longestGap time.Duration

	mu                 sync.Mutex
	roundAt, stalledAt time.Time
}

// restart begins the rounds afresh. With no member there are none.
func (w *stallWatch) restart(now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.roundAt = now
}

func (w *stallWatch) round(now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if now.Sub(w.roundAt) > w.longestGap {
		w.stalledAt = now
	}
	w.roundAt = now
}

// stalledWithin also counts a stall that has only just ended, with no round since.
func (w *stallWatch) stalledWithin(now time.Time, span time.Duration) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return now.Sub(w.roundAt) > w.longestGap || now.Sub(w.stalledAt) < span
}

// heldDeaths is the boots that memberlist calls dead, and OnEvent has not been told so.
type heldDeaths struct {
	mu     sync.Mutex
	byName map[string]context.CancelFunc
}

// drop is for a boot that is alive after all.
func (h *heldDeaths) drop(name string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if cancel := h.byName[name]; cancel != nil {
		cancel()
		delete(h.byName, name)
	}
}

// reportGone holds a death back while this boot is starved. memberlist's timers run
// while the process does not, so the refutation may be lying unread in the socket.
// A false death would cost every link to the node, and the replay of its channels.
func (c *Cluster) reportGone(gone Event) {
	start := time.Now()
	starved := func() bool {
		return c.stalls.stalledWithin(time.Now(), calmProbes*c.tuning.probe) && time.Since(start) < maxHeldProbes*c.tuning.probe
	}
	if gone.State != Dead || !starved() {
		c.events.push(gone)
		return
	}
	ctx, cancel := context.WithCancel(c.running)
	name := gone.Member.gossipName()
	c.held.mu.Lock()
	defer c.held.mu.Unlock()
	c.held.byName[name] = cancel
	go func() {
		defer cancel()
		for sleep.For(ctx, c.tuning.probe) && starved() {
		}
		c.held.mu.Lock()
		defer c.held.mu.Unlock()
		if ctx.Err() == nil {
			delete(c.held.byName, name)
			c.events.push(gone)
		}
	}()
}
