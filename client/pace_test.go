package client

import (
	"testing"
	"time"
)

func TestAHandlerIsQuickOnlyOnItsRecord(t *testing.T) {
	p, now := newPace(), time.Hour
	after := func(runs int, each time.Duration, want bool) {
		t.Helper()
		for range runs {
			p.note(now, now+each, 1)
			now += each + 10*time.Microsecond
		}
		if p.quick() != want {
			t.Fatalf("after %d runs of %v: %+v", runs, each, p)
		}
	}
	after(trialRuns-1, 0, false)
	after(10_000, quickTime/2, true)
	after(1, stallTime/2, true) // the thread lost its core
	after(1000, 10*quickTime, false)
	after(10_000, 0, true)
	after(1, stallTime, false)
	after(10_000, 0, false)
	now += barTime
	after(1, 0, true)
}
