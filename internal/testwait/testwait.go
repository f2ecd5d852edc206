// Package testwait lets a test wait on a condition that has no event. It imports
// no other package of this module.
package testwait

import (
	"testing"
	"time"
)

// patience is long enough for an emulated machine under load.
const patience = 2 * time.Minute

// Until waits until holds does, and fails the test if that never comes.
func Until(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	tick := time.NewTicker(time.Millisecond)
	defer tick.Stop()
	for deadline := time.Now().Add(patience); !holds(); <-tick.C {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting until %s", what)
		}
	}
}
