package bounded

import (
	"context"
	"errors"
	"io/fs"
	"testing"
	"testing/synctest"
	"time"
)

func TestACallThatReturnsGivesItsOwnOutcome(t *testing.T) {
	got, err := Call(t.Context(), time.Hour, t.Name(), func() (int, error) { return 7, fs.ErrNotExist }, func(int) { t.Error("undone") })
	if got != 7 || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %d, %v", got, err)
	}
}

func TestStuckCallsAreGivenUpBoundedAndUndone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hung, begun, undone := make(chan struct{}), make(chan int, 2*maxStuck), make(chan int, 2*maxStuck)
		call := func() (int, error) { begun <- 1; <-hung; return 7, nil }
		for range 2 * maxStuck {
			if got, err := Call(t.Context(), time.Second, "the file", call, func(n int) { undone <- n }); got != 0 || !errors.Is(err, ErrStuck) {
				t.Fatalf("got %d, %v", got, err)
			}
		}
		if err := Do(t.Context(), time.Second, "another file", func() error { return nil }); err != nil {
			t.Errorf("another subject: %v", err)
		}
		close(hung)
		synctest.Wait()
		if len(begun) != maxStuck || len(undone) != maxStuck || <-undone != 7 {
			t.Errorf("%d calls began and %d were undone, want %d", len(begun), len(undone), maxStuck)
		}
		if got, err := Call(t.Context(), time.Second, "the file", call, nil); got != 7 || err != nil {
			t.Errorf("once it answers again: %d, %v", got, err)
		}
	})
}

func TestTheWaitEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	err := Do(ctx, time.Hour, t.Name(), func() error { cancel(); <-t.Context().Done(); return nil })
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
