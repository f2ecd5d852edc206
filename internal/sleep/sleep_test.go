package sleep

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestASleepEndsWithItsTimeOrItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		for _, step := range []struct {
			pause, elapsed time.Duration
			live           bool
		}{{time.Second, time.Second, true}, {time.Hour, 3 * time.Second, false}, {0, 3 * time.Second, false}} {
			if live := For(ctx, step.pause); live != step.live || time.Since(start) != step.elapsed {
				t.Errorf("%+v: got %v after %v", step, live, time.Since(start))
			}
		}
	})
}
