package harness

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"
)

// Patience bounds every wait. It is there to end a test that has failed, so it
// is far longer than anything takes on a busy machine.
const Patience = time.Minute

const (
	firstPoll   = 2 * time.Millisecond
	slowestPoll = 50 * time.Millisecond
)

// Eventually waits until check returns nil. The error that it returns until
// then should say what it sees instead: the last one is the test's failure.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := firstPoll; ; pause = min(pause*3/2, slowestPoll) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s: %v", Patience, what, err)
		}
		time.Sleep(pause)
	}
}

// Receive waits for a value from ch, or for its close.
func Receive[T any](t testing.TB, what string, ch <-chan T) T {
	t.Helper()
	var value T
	select {
	case value = <-ch:
	case <-time.After(Patience):
		t.Fatalf("waited %v for %s", Patience, what)
	}
	return value
}

// Context returns a context that ends after Patience, or with the test.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// Mentions says which of parts is missing from text.
func Mentions(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("%q does not mention %q", text, part)
		}
	}
	return nil
}
