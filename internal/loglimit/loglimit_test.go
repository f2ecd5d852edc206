package loglimit

import (
	"fmt"
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

func TestWarningsAreLimitedByMessageAndTheRestCounted(t *testing.T) {
	c := &NewWarner(zap.NewNop()).limiter
	now, logged, counted := time.Now(), 0, 0
	for i := range 1000 {
		if suppressed, ok := c.AllowOnce("flood", fmt.Sprint(i/2), now); ok {
			logged, counted = logged+1, counted+suppressed
		}
	}
	if _, ok := c.AllowOnce("other", "0", now); !ok || logged != maxSubjects {
		t.Errorf("%d lines of the flood were logged; the other message: %v", logged, ok)
	}
	if suppressed, ok := c.AllowOnce("flood", "0", now.Add(warnPeriod)); !ok || counted+suppressed != 1000-maxSubjects {
		t.Errorf("later: %v, with %d suppressed", ok, counted+suppressed)
	}
}

func TestAWarningHasACountOnlyAfterRepeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		core, logs := observer.New(zap.WarnLevel)
		w := NewWarner(zap.New(core))
		for range 3 {
			w.Warn("refused", "a", "first")
		}
		time.Sleep(warnPeriod)
		w.Warn("refused", "a", "second")
		lines := logs.All()
		if len(lines) != 2 || !maps.Equal(lines[0].ContextMap(), map[string]any{"problem": "first"}) ||
			!maps.Equal(lines[1].ContextMap(), map[string]any{"problem": "second", "suppressed": int64(2)}) {
			t.Errorf("logged %v", lines)
		}
	})
}

func TestALastingFloodGetsOneLineForEachPeriodIfGradual(t *testing.T) {
	for gradual, want := range map[bool]int{true: 3 + 9, false: 3 * 10} {
		l := Limiter[int]{Burst: 3, Period: time.Second, Gradual: gradual}
		start, logged := time.Now(), 0
		for elapsed := time.Duration(0); elapsed < 10*time.Second; elapsed += time.Millisecond {
			if _, ok := l.Allow(0, start.Add(elapsed)); ok {
				logged++
			}
		}
		if logged != want {
			t.Errorf("gradual %v: %d lines, want %d", gradual, logged, want)
		}
	}
}
