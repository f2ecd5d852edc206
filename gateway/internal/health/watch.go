package health

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// maxMisses checks in a row with no answer make a service unfit. Fewer change
	// nothing: a busy server is slow now and then.
	maxMisses = 3
	// A check may take one interval, within these bounds.
	minLimit, maxLimit = time.Second, 5 * time.Second
)

func (c Check) limit() time.Duration { return min(max(c.Interval, minLimit), maxLimit) }

// Watch checks at once and then at each interval, until ctx ends. It gives each
// verdict to report: nil for fit, or why the service is not.
func (c Check) Watch(ctx context.Context, report func(problem error)) { c.watch(ctx, c.ask, report) }

func (c Check) watch(ctx context.Context, ask func(context.Context) error, report func(error)) {
	ticker := time.NewTicker(c.Interval)
	defer ticker.Stop()
	for misses := 0; ; {
		limited, cancel := context.WithTimeout(ctx, c.limit())
		err := ask(limited)
		cancel()
		switch {
		case ctx.Err() != nil:
			return
		case err == nil, errors.As(err, new(refusal)):
			misses = 0
			report(err)
		case misses+1 < maxMisses:
			misses++
		default:
			report(fmt.Errorf("%d checks in a row had no answer within %v: %w", maxMisses, c.limit(), err))
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}
