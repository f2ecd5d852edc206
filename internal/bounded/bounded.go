package bounded

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// maxStuck bounds the calls on one subject that were given up and have not
// returned, since each holds a thread. One more fails at once.
const maxStuck = 8

// ErrStuck matches the error of a call that did not return in time.
var ErrStuck = errors.New("does not answer")

// stuck counts those calls by subject. Threads belong to the process, so this does too.
var stuck = struct {
	sync.Mutex
	calls map[string]int
}{calls: map[string]int{}}

// Call returns what call does, unless limit passes or ctx ends first. subject names
// what it waits for. If a call succeeds too late, its result goes to undo, which may be nil.
func Call[Result any](ctx context.Context, limit time.Duration, subject string, call func() (Result, error), undo func(Result)) (Result, error) {
	var none Result
	if countStuck(subject, 0) >= maxStuck {
		return none, fmt.Errorf("%s still %w: mend its file system or server", subject, ErrStuck)
	}
	type outcome struct {
		result Result
		err    error
	}
	outcomes, givenUp := make(chan outcome), make(chan struct{})
	go func() {
		result, err := call()
		select {
		case outcomes <- outcome{result, err}:
		case <-givenUp:
			if err == nil && undo != nil {
				undo(result)
			}
			countStuck(subject, -1)
		}
	}()
	var err error
	select {
	case o := <-outcomes:
		return o.result, o.err
	case <-time.After(limit):
		err = fmt.Errorf("%s %w within %v: mend its file system or server", subject, ErrStuck, limit)
	case <-ctx.Done():
		err = fmt.Errorf("%s %w: %w", subject, ErrStuck, context.Cause(ctx))
	}
	countStuck(subject, 1)
	close(givenUp)
	return none, err
}

// Do is Call for a call with no result.
func Do(ctx context.Context, limit time.Duration, subject string, call func() error) error {
	_, err := Call(ctx, limit, subject, func() (struct{}, error) { return struct{}{}, call() }, nil)
	return err
}

func countStuck(subject string, change int) int {
	stuck.Lock()
	defer stuck.Unlock()
	count := stuck.calls[subject] + change
	if stuck.calls[subject] = count; count == 0 {
		delete(stuck.calls, subject)
	}
	return count
}
