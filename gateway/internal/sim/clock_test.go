package sim

import (
	"container/heap"
	"time"
)

// clock is the pretended time, and the events that wait for it.
type clock struct {
	now       time.Duration
	events    eventHeap
	scheduled uint64
}

type event struct {
	at    time.Duration
	order uint64 // among those of one time
	run   func()
}

func (c *clock) after(d time.Duration, run func()) {
	c.scheduled++
	heap.Push(&c.events, &event{at: c.now + d, order: c.scheduled, run: run})
}

// runFor lets time pass, and runs each event as it comes due.
func (c *clock) runFor(d time.Duration) {
	until := c.now + d
	for len(c.events) > 0 && c.events[0].at <= until {
		e, _ := heap.Pop(&c.events).(*event)
		c.now = max(c.now, e.at)
		e.run()
	}
	c.now = until
}

// eventHeap implements heap.Interface, which is why it speaks of any.
type eventHeap []*event

func (h eventHeap) Len() int      { return len(h) }
func (h eventHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }

func (h eventHeap) Less(i, j int) bool {
	return h[i].at < h[j].at || h[i].at == h[j].at && h[i].order < h[j].order
}

func (h *eventHeap) Push(x any) {
	e, _ := x.(*event)
	*h = append(*h, e)
}

func (h *eventHeap) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	*h = (*h)[:last]
	return e
}
