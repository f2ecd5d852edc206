package rc

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/seamgate/seamgate/fabric"
)

const (
	// An automatic window is the largest in this range that leaves room for
	// wantedLinks.
	largestAutoWindow  = 64
	smallestAutoWindow = 16
	wantedLinks        = 32

	minSends = 4

	// A NIC's driver pins the queues too. These cover mlx5's entries with inline
	// data, rounded up to powers of two and to pages.
	queueBytesPerSlot = 1 << 10
	queueBytesPerLink = 32 << 10

	memlockRemedy = "raise it with ulimit -l, LimitMEMLOCK= under systemd or --ulimit memlock= in a container"
)

// shape is the size of every link of a Fabric.
type shape struct {
	receives, sends int
	slotBytes       int
	// receiveEntries and sendEntries size the two completion queues.
	receiveEntries, sendEntries int
}

func newShape(window, slotBytes int) shape {
	sends := max(minSends, window/2)
	return shape{receives: window, sends: sends, slotBytes: slotBytes, receiveEntries: window, sendEntries: sends}
}

func (s shape) pinnedBytes() int64 {
	return int64(s.receives+s.sends)*int64(s.slotBytes+queueBytesPerSlot) + queueBytesPerLink
}

// limits is what the device and the process allow.
type limits struct {
	queuePairs, workRequests, completionEntries int
	memlockBytes                                int64
}

// budget hands out room for links. When it is spent, take fails.
type budget struct {
	shape      shape
	totalBytes int64
	maxLinks   int
	remedy     string

	mu    sync.Mutex
	links int
}

func newBudget(config Config, allowed limits) (*budget, error) {
	wantedBytes := cmp.Or(config.BudgetBytes, defaultBudgetBytes)
	slotBytes := cmp.Or(config.MessageBytes, defaultMessageBytes)
	b := &budget{totalBytes: min(wantedBytes, allowed.memlockBytes), remedy: "raise --rc-budget or lower --rc-window"}
	if b.totalBytes < wantedBytes {
		b.remedy = "that is the memlock limit; " + memlockRemedy
	}

	window := config.Window
	if window == 0 {
		window = largestAutoWindow
		for window > smallestAutoWindow && newShape(window, slotBytes).pinnedBytes()*wantedLinks > b.totalBytes {
			window /= 2
		}
	}
	window = min(window, allowed.workRequests, allowed.completionEntries, cmp.Or(config.CompletionEntries, MaxWindow))
	if window < fabric.MinReceives {
		return nil, fmt.Errorf("the RDMA device allows queues of %d entries and a link needs %d: use another device", window, fabric.MinReceives)
	}
	b.shape = newShape(window, slotBytes)

	switch neededBytes := b.shape.pinnedBytes(); {
	case neededBytes > allowed.memlockBytes:
		return nil, memlockError(neededBytes, allowed.memlockBytes)
	case neededBytes > wantedBytes:
		return nil, fmt.Errorf("one RC link needs %d bytes and the budget is %d: %s", neededBytes, wantedBytes, b.remedy)
	}
	b.maxLinks = int(b.totalBytes / b.shape.pinnedBytes())
	if allowed.queuePairs < b.maxLinks {
		b.maxLinks, b.remedy = allowed.queuePairs, "the device has no more queue pairs"
	}
	return b, nil
}

func memlockError(neededBytes, allowedBytes int64) error {
	return fmt.Errorf("memlock limit too low: %d bytes needed, %d allowed: %s", neededBytes, allowedBytes, memlockRemedy)
}

func (b *budget) take() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.links == b.maxLinks {
		return b.spentError()
	}
	b.links++
	return nil
}

func (b *budget) give() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.links--
}

func (b *budget) taken() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.links
}

func (b *budget) spentError() error {
	return fmt.Errorf("%w: %d links of %d bytes fill %d: %s", ErrBudgetSpent, b.maxLinks, b.shape.pinnedBytes(), b.totalBytes, b.remedy)
}
