package resilience

import (
	"context"
	"errors"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/e2e/harness"
)

// journal is a service that notes what it handles, and holds the message "held"
// until release is closed.
type journal struct {
	holding, release chan struct{}

	mu      sync.Mutex
	handled []string
}

func (j *journal) handle(_ context.Context, msg []byte) ([]byte, error) {
	j.mu.Lock()
	j.handled = append(j.handled, string(msg))
	j.mu.Unlock()
	if string(msg) == "held" {
		j.holding <- struct{}{}
		<-j.release
	}
	return msg, nil
}

func anOutageLongerThanTheResumeWindow(t *testing.T) {
	const target = "journal@b"
	cluster := tcpCluster(t, "--resume-window", "15s")
	a, b := cluster.Start("a"), cluster.Start("b")
	cluster.WaitMembers()
	j := &journal{holding: make(chan struct{}, 2), release: make(chan struct{})}
	noError(t, b.Attach().Handle("journal", j.handle))
	b.WaitService("journal")
	caller, heldCall := a.Attach(), make(chan error, 1)
	go func() {
		_, err := caller.Call(t.Context(), target, []byte("held"))
		heldCall <- err
	}()
	noError(t, caller.Send(t.Context(), target, []byte("held")))
	harness.Receive(t, "a handler to run", j.holding)
	harness.Receive(t, "the other handler to run", j.holding)

	b.Stop(syscall.SIGKILL)
	close(j.release)
	late := a.Attach()
	noError(t, late.Send(t.Context(), target, []byte("late message")))
	_, err := late.Call(harness.Context(t), target, []byte("late call"))
	wantOnly(t, "a call begun in the outage", err, client.ErrNotDelivered)
	wantOnly(t, "a message sent in the outage", late.Flush(harness.Context(t)), client.ErrNotDelivered)
	wantOnly(t, "a call that was running", harness.Receive(t, "the call to fail", heldCall), client.ErrOutcomeUnknown)
	wantOnly(t, "a message that was being handled", caller.Flush(harness.Context(t)), client.ErrOutcomeUnknown)

	b.Start()
	b.WaitService("journal")
	cluster.WaitMembers()
	for _, c := range []*client.Client{caller, late} {
		noError(t, callEcho(t, c, target))
		noError(t, c.Send(harness.Context(t), target, []byte("after")))
		noError(t, c.Flush(harness.Context(t)))
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if want := []string{"held", "held", target, "after", target, "after"}; !slices.Equal(j.handled, want) {
		t.Errorf("the service handled %q, want %q", j.handled, want)
	}
}

func wantOnly(t *testing.T, what string, err, want error) {
	t.Helper()
	both := errors.Is(err, client.ErrNotDelivered) && errors.Is(err, client.ErrOutcomeUnknown)
	if !errors.Is(err, want) || both || errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("%s ended with %v, want %q alone", what, err, want)
	}
}
