package client

import (
	"runtime"
	"sync/atomic"
)

const (
	// batchBytes is how much may wait for company before it is sent anyway.
	batchBytes = 48 << 10
	// recordCostBytes makes many short records fill a batch too.
	recordCostBytes = 256
	// busyCalls in flight, or as many messages to one target, show that more are
	// about to follow.
	busyCalls = 8
)

// batcher lets records that follow each other closely leave together, in one
// frame and for one wake-up of the far end. No timer is involved: a goroutine
// sends the batch as soon as the others that can run have had their turn.
type batcher struct {
	due     signal
	pending atomic.Bool
	// The endpoint's lock guards the rest.
	bytes int
	calls int // in flight
}

// unlockBatched releases the endpoint's lock after a record of sizeBytes. If
// more are expected, it leaves the sending to the batcher.
func (c *Client) unlockBatched(sizeBytes int, more bool) {
	b := &c.batcher
	if !more {
		c.unlockSending()
	} else if c.unlockHeld(sizeBytes) && !b.pending.Load() && !b.pending.Swap(true) {
		b.due.raise()
	}
}

// unlockHeld is unlockBatched for a goroutine that will itself send the batch.
// It reports whether anything was held back.
func (c *Client) unlockHeld(sizeBytes int) bool {
	b := &c.batcher
	if b.bytes += sizeBytes + recordCostBytes; b.bytes >= batchBytes {
		c.unlockSending()
		return false
	}
	c.endpoint.UnlockUnsettled()
	return true
}

func (c *Client) unlockSending() {
	c.batcher.bytes = 0
	c.endpoint.Unlock()
}

func (c *Client) sendBatches() {
	b := &c.batcher
	for {
		select {
		case <-b.due:
		case <-c.life.Done():
			return
		}
		runtime.Gosched()
		b.pending.Store(false)
		c.endpoint.Lock()
		c.unlockSending()
	}
}
