package client_test

import (
	"bytes"
	"context"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"testing"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/internal/testbed"
	"github.com/seamgate/seamgate/internal/testwait"
)

// onReader reports whether a link's reader is the calling goroutine.
func onReader() bool { return bytes.Contains(debug.Stack(), []byte("(*shift).Work")) }

// trusted offers a service whose next job runs on the reader. A request "act"
// has the handler say whether it did, and then act. Others are echoed.
func trusted(t *testing.T, act func(ctx context.Context, service *client.Client) error) (a *testbed.Node, caller, service *client.Client, acting <-chan bool) {
	a, b := testbed.Pair(t)
	caller, service = a.Attach(), b.Attach()
	entered := make(chan bool, 1)
	err := service.Handle("s", func(ctx context.Context, msg []byte) ([]byte, error) {
		if string(msg) != "act" {
			return msg, nil
		}
		entered <- onReader()
		return nil, act(ctx, service)
	})
	if err == nil {
		_, err = caller.Call(testbed.Context(t), "s@b", nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	service.TrustHandlers()
	return a, caller, service, entered
}

func wantOnReader(t *testing.T, acting <-chan bool, want bool) {
	t.Helper()
	if got := testbed.Receive(t, acting); got != want {
		t.Fatalf("the handler ran on the reader: %v", got)
	}
}

func wantNoError(t *testing.T, result <-chan error) {
	t.Helper()
	if err := testbed.Receive(t, result); err != nil {
		t.Fatal(err)
	}
}

func TestAQuickHandlerThatBlocksHoldsUpNoOtherCall(t *testing.T) {
	t.Parallel()
	ctx, release := testbed.Context(t), make(chan struct{})
	_, caller, service, acting := trusted(t, func(context.Context, *client.Client) error {
		<-release
		return nil
	})
	first := callAsync(ctx, caller, "s@b", []byte("act"))
	wantOnReader(t, acting, true)
	wantNoError(t, callAsync(ctx, caller, "s@b", nil))

	service.TrustHandlers()
	second := callAsync(ctx, caller, "s@b", []byte("act"))
	wantOnReader(t, acting, false)
	close(release)
	wantNoError(t, first)
	wantNoError(t, second)
}

func TestCallsThatArriveWithOneThatBlocksTheReaderAreAnswered(t *testing.T) {
	t.Parallel()
	ctx, release := testbed.Context(t), make(chan struct{})
	defer close(release)
	a, caller, _, acting := trusted(t, func(context.Context, *client.Client) error {
		<-release
		return nil
	})
	// Calls that wait for a path leave in one frame.
	a.Stop()
	var before, blocked, after client.Pending
	caller.Start(ctx, &before, "s@b", nil, nil)
	caller.Start(ctx, &blocked, "s@b", []byte("act"), nil)
	caller.Start(ctx, &after, "s@b", nil, nil)
	a.Restart()
	wantOnReader(t, acting, true)
	for _, call := range []*client.Pending{&before, &after} {
		if _, err := call.Wait(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAQuickHandlerCanWaitForWhatItsOwnReaderMustBring(t *testing.T) {
	t.Parallel()
	_, caller, _, acting := trusted(t, func(ctx context.Context, service *client.Client) error {
		_, err := service.Call(ctx, "s@b", nil)
		return err
	})
	result := callAsync(testbed.Context(t), caller, "s@b", []byte("act"))
	wantOnReader(t, acting, true)
	wantNoError(t, result)
}

func TestAQuickHandlerThatEndsItsGoroutineLeavesTheLinkAReader(t *testing.T) {
	t.Parallel()
	ctx := testbed.Context(t)
	_, caller, _, acting := trusted(t, func(context.Context, *client.Client) error {
		runtime.Goexit()
		return nil
	})
	result := callAsync(ctx, caller, "s@b", []byte("act"))
	wantOnReader(t, acting, true)
	wantOutcome(t, testbed.Receive(t, result), client.ErrOutcomeUnknown, "ended its goroutine")
	wantNoError(t, callAsync(ctx, caller, "s@b", nil))
}

func TestAServiceAtItsLimitOfHandlersLeavesWorkersForAnother(t *testing.T) {
	t.Parallel()
	a, b := testbed.Pair(t)
	ctx, release := testbed.Context(t), make(chan struct{})
	var entered atomic.Int64
	service := b.Serve("stuck", func(context.Context, []byte) ([]byte, error) {
		entered.Add(1)
		<-release
		return nil, nil
	})
	if err := service.Handle("echo", testbed.Echo); err != nil {
		t.Fatal(err)
	}
	// One channel holds too few calls to reach the limit.
	calls := make([]client.Pending, client.MaxRunning+500)
	var caller *client.Client
	for i := range calls {
		if i%1000 == 0 {
			caller = a.Attach()
		}
		caller.Start(ctx, &calls[i], "stuck@b", nil, nil)
	}
	testwait.Until(t, "the limit is reached", func() bool { return entered.Load() >= client.MaxRunning })
	wantNoError(t, callAsync(ctx, caller, "echo@b", nil))
	if got := entered.Load(); got != client.MaxRunning {
		t.Errorf("%d handlers run at once", got)
	}
	close(release)
	for i := range calls {
		if _, err := calls[i].Wait(); err != nil {
			t.Fatal(err)
		}
	}
}
