package rc

import (
	"errors"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/seamgate/seamgate/fabric"
)

func roomy(memlockBytes int64) limits {
	return limits{queuePairs: 1 << 16, workRequests: 1 << 14, completionEntries: 1 << 15, memlockBytes: memlockBytes}
}

func TestLinksNeverExceedTheirQueuesOrTheBudget(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		optional := func(low, high int) *rapid.Generator[int] {
			return rapid.OneOf(rapid.Just(0), rapid.IntRange(low, high))
		}
		config := Config{
			BudgetBytes:       int64(optional(1<<20, 1<<28).Draw(t, "budget")),
			Window:            optional(fabric.MinReceives, 256).Draw(t, "window"),
			CompletionEntries: optional(fabric.MinReceives, 256).Draw(t, "entries"),
		}
		allowed := limits{
			queuePairs:        rapid.IntRange(1, 1000).Draw(t, "queue pairs"),
			workRequests:      rapid.IntRange(1, 1000).Draw(t, "work requests"),
			completionEntries: rapid.IntRange(1, 1000).Draw(t, "device entries"),
			memlockBytes:      rapid.Int64Range(1<<18, 1<<28).Draw(t, "memlock"),
		}
		b, err := newBudget(config, allowed)
		if err != nil {
			t.Skip(err)
		}
		s, entries := b.shape, allowed.completionEntries
		if config.CompletionEntries != 0 {
			entries = min(entries, config.CompletionEntries)
		}
		if s.receives < fabric.MinReceives || s.receives > s.receiveEntries || s.sends > s.sendEntries ||
			max(s.receiveEntries, s.sendEntries) > entries || max(s.receives, s.sends) > allowed.workRequests {
			t.Fatalf("%+v does not fit", s)
		}
		links := 0
		for b.take() == nil {
			links++
		}
		pinnedBytes := int64(links) * s.pinnedBytes()
		if links == 0 || links > allowed.queuePairs || pinnedBytes > allowed.memlockBytes ||
			config.BudgetBytes != 0 && pinnedBytes > config.BudgetBytes {
			t.Fatalf("%d links pin %d bytes", links, pinnedBytes)
		}
	})
}

func TestTheUsualMemlockLimitHoldsSixteenLinksAndThenSaysSo(t *testing.T) {
	b, err := newBudget(DefaultConfig(), roomy(8<<20))
	if err != nil {
		t.Fatal(err)
	}
	for err == nil {
		err = b.take()
	}
	if b.taken() < 16 || !errors.Is(err, ErrBudgetSpent) {
		t.Errorf("after %d links: %v", b.taken(), err)
	}
	wantError(t, err, "8388608", "memlock", "ulimit -l")
	b.give()
	if err := b.take(); err != nil {
		t.Errorf("a share that was given back cannot be taken: %v", err)
	}
}

func TestTooLittleMemlockNamesTheBytesNeededAndAllowed(t *testing.T) {
	neededBytes := newShape(smallestAutoWindow, defaultMessageBytes).pinnedBytes()
	_, err := newBudget(DefaultConfig(), roomy(65536))
	wantError(t, err, strconv.FormatInt(neededBytes, 10)+" bytes needed, 65536 allowed", "ulimit -l")
	if _, err := newBudget(DefaultConfig(), roomy(neededBytes)); err != nil {
		t.Errorf("the bytes that it asked for are not enough: %v", err)
	}
}
