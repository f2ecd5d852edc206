package e2e

import (
	"context"
	"errors"
	"os/exec"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/e2e/harness"
)

func TestAServiceKilledInMidCallGivesOutcomeUnknown(t *testing.T) {
	t.Parallel()
	t.Run("when the resume window ends", func(t *testing.T) {
		t.Parallel()
		_, _, failure := killInMidCall(t, "3s")
		wantOutcome(t, harness.Receive(t, "the call to fail", failure), client.ErrOutcomeUnknown, "blocks@b")
	})
	t.Run("when a replacement attaches", func(t *testing.T) {
		t.Parallel()
		caller, b, failure := killInMidCall(t, "1h")
		var handled atomic.Int64
		replacement := b.Attach()
		// The gateway may not have seen the death of the first yet.
		harness.Eventually(t, "the service's name to be free", func() error {
			return replacement.Handle("blocks", func(_ context.Context, msg []byte) ([]byte, error) {
				handled.Add(1)
				return msg, nil
			})
		})
		wantOutcome(t, harness.Receive(t, "the call to fail", failure), client.ErrOutcomeUnknown, "blocks@b")
		wantEcho(t, caller, "blocks@b")
		if got := handled.Load(); got != 1 {
			t.Errorf("the replacement handled %d calls, want only the new one", got)
		}
	})
}

// killInMidCall returns once the service has died inside its handler.
func killInMidCall(t *testing.T, resumeWindow string) (*client.Client, *harness.Gateway, <-chan error) {
	t.Helper()
	a, b := startOutcomePair(t, resumeWindow)
	service := harness.Start(t, "stall", exec.Command(harness.Today(t).Program(t, "./e2e/internal/stall"), b.Dir, "blocks"))
	b.WaitService("blocks")
	caller, failure := a.Attach(), make(chan error, 1)
	go func() {
		_, err := caller.Call(t.Context(), "blocks@b", []byte("write"))
		failure <- err
	}()
	service.WaitLog(`handling "write"`)
	service.Stop(syscall.SIGKILL)
	return caller, b, failure
}

func TestAnUnknownServiceOrNodeGivesNotDeliveredWithoutWaitingForTheResumeWindow(t *testing.T) {
	t.Parallel()
	a, _ := startOutcomePair(t, "1h")
	for target, unknown := range map[string]string{"nothing": "nothing", "nothing@b": "nothing", "echo@nowhere": "nowhere"} {
		caller := a.Attach()
		_, err := caller.Call(harness.Context(t), target, nil)
		wantOutcome(t, err, client.ErrNotDelivered, unknown)

		if err = caller.Send(harness.Context(t), target, nil); err == nil {
			err = caller.Flush(harness.Context(t))
		}
		wantOutcome(t, err, client.ErrNotDelivered, unknown)

		_, err = caller.Dial(harness.Context(t), target)
		wantOutcome(t, err, client.ErrNotDelivered, unknown)
	}
}

func TestAHandlersErrorArrivesAsRemoteError(t *testing.T) {
	t.Parallel()
	a, b := startOutcomePair(t, "1h")
	noError(t, b.Attach().Handle("blocks", func(_ context.Context, msg []byte) ([]byte, error) {
		if len(msg) == 0 {
			return nil, errors.New("the disk is full")
		}
		return msg, nil
	}))
	caller := a.Attach()
	_, err := caller.Call(harness.Context(t), "blocks@b", nil)
	remote, ok := errors.AsType[*client.RemoteError](err)
	if !ok || remote.Message != "the disk is full" || errors.Is(err, client.ErrNotDelivered) || errors.Is(err, client.ErrOutcomeUnknown) {
		t.Fatalf("got %#v, want a RemoteError with the handler's text that matches no sentinel", err)
	}
	wantEcho(t, caller, "blocks@b")
}

func startOutcomePair(t *testing.T, resumeWindow string) (a, b *harness.Gateway) {
	t.Helper()
	cluster := harness.NewCluster(t, "--resume-window", resumeWindow)
	a, b = cluster.Start("a"), cluster.Start("b")
	cluster.WaitMembers()
	return a, b
}

// wantOutcome wants exactly one of the two sentinels, and not from a deadline.
func wantOutcome(t *testing.T, err, want error, mention string) {
	t.Helper()
	both := errors.Is(err, client.ErrNotDelivered) && errors.Is(err, client.ErrOutcomeUnknown)
	if !errors.Is(err, want) || both || errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got the error %v, want %q alone", err, want)
	}
	noError(t, harness.Mentions(err.Error(), mention))
}
