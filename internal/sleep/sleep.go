package sleep

import (
	"context"
	"time"
)

// For waits until d has passed or ctx has ended. It reports whether ctx is still live.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
