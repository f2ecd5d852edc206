package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/internal/testbed"
	"github.com/seamgate/seamgate/internal/testwait"
)

func TestMain(m *testing.M) {
	// memberlist leaves a probe to run out after its shutdown.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/hashicorp/memberlist.(*Memberlist).probeNode"))
}

func pattern(size int) []byte {
	p := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(p)
	return p
}

// wantOutcome checks that err matches outcome and not its opposite.
func wantOutcome(t *testing.T, err, outcome error, mentions ...string) {
	t.Helper()
	if !errors.Is(err, outcome) || errors.Is(err, client.ErrNotDelivered) == errors.Is(err, client.ErrOutcomeUnknown) {
		t.Fatalf("got %v, want only %v", err, outcome)
	}
	for _, text := range mentions {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("%q does not mention %q", err, text)
		}
	}
}

func callAsync(ctx context.Context, c *client.Client, target string, req []byte) <-chan error {
	result := make(chan error, 1)
	go func() {
		_, err := c.Call(ctx, target, req)
		result <- err
	}()
	return result
}

func TestMessagesOfEverySizeComeBackWhole(t *testing.T) {
	t.Parallel()
	a, b := testbed.Pair(t)
	b.Serve("echo", testbed.Echo)
	c, ctx := a.Attach(), testbed.Context(t)
	for _, size := range []int{0, 1, 8 << 10, 16 << 10, 16<<10 + 1, 1 << 20, client.MaxMessageBytes} {
		req := pattern(size)
		if reply, err := c.Call(ctx, "echo@b", req); err != nil || !bytes.Equal(reply, req) {
			t.Fatalf("%d bytes: got %d bytes back, error %v", size, len(reply), err)
		}
	}
	_, err := c.Call(ctx, "echo@b", make([]byte, client.MaxMessageBytes+1))
	wantOutcome(t, err, client.ErrNotDelivered, "64 MiB")
	if !errors.Is(err, client.ErrTooLarge) {
		t.Errorf("%v does not match ErrTooLarge", err)
	}
}

func TestConcurrentCallersEachGetTheirOwnReply(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a")
	c, ctx := n.Serve("echo", testbed.Echo), testbed.Context(t)
	var callers sync.WaitGroup
	for caller := range 32 {
		callers.Go(func() {
			for i := range 30 {
				req := append(pattern(caller*i*37), fmt.Sprint(caller, i)...)
				if reply, err := c.Call(ctx, "echo", req); err != nil || !bytes.Equal(reply, req) {
					t.Errorf("caller %d, call %d: wrong reply, error %v", caller, i, err)
					return
				}
			}
		})
	}
	callers.Wait()
}

func TestAHandlersErrorIsARemoteErrorAndNeitherSentinel(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a")
	n.Serve("disk", func(context.Context, []byte) ([]byte, error) {
		return nil, fmt.Errorf("no space: %w", client.ErrNotDelivered)
	})
	_, err := n.Attach().Call(testbed.Context(t), "disk", nil)
	var remote *client.RemoteError
	if !errors.As(err, &remote) || remote.Message != "no space: not delivered" || remote.Target != "disk@a" {
		t.Fatalf("got %#v", err)
	}
	if errors.Is(err, client.ErrNotDelivered) || errors.Is(err, client.ErrOutcomeUnknown) {
		t.Errorf("%v matches a sentinel", err)
	}
}

func TestUnknownTargetsAreNotDelivered(t *testing.T) {
	t.Parallel()
	a, _ := testbed.Pair(t)
	c, ctx := a.Attach(), testbed.Context(t)
	for target, mention := range map[string]string{
		"nothing": "no service nothing on node a", "nothing@b": "no service nothing on node b",
		"echo@z": "knows no node z", "echo@": "SERVICE@NODE", "a b": "letters",
	} {
		_, err := c.Call(ctx, target, nil)
		wantOutcome(t, err, client.ErrNotDelivered, mention)
	}
}

func TestTheDeadlineReachesTheHandler(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a")
	deadlines := make(chan time.Time, 1)
	n.Serve("svc", func(ctx context.Context, _ []byte) ([]byte, error) {
		at, _ := ctx.Deadline()
		deadlines <- at
		return nil, nil
	})
	want := time.Now().Add(time.Hour)
	ctx, cancel := context.WithDeadline(t.Context(), want)
	defer cancel()
	if _, err := n.Attach().Call(ctx, "svc", nil); err != nil {
		t.Fatal(err)
	}
	if got := <-deadlines; got.Before(want.Add(-time.Second)) || got.After(want.Add(testbed.Patience)) {
		t.Errorf("the handler's deadline is %v, the caller's %v", got, want)
	}
}

func TestCancellationReachesHandlersThroughAFullWindow(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a")
	var running atomic.Int64
	n.Serve("svc", func(ctx context.Context, _ []byte) ([]byte, error) {
		running.Add(1)
		defer running.Add(-1)
		<-ctx.Done()
		return nil, ctx.Err()
	})
	c := n.Attach()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var results []<-chan error
	for range 2000 {
		results = append(results, callAsync(ctx, c, "svc", make([]byte, 4<<10)))
	}
	testwait.Until(t, "the channel is at its limit of handlers", func() bool { return running.Load() == 1024 })
	cancel()
	unknown := 0
	for _, result := range results {
		err := testbed.Receive(t, result)
		if !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v", err)
		}
		if errors.Is(err, client.ErrOutcomeUnknown) {
			unknown++
		}
	}
	if unknown < 1024 || unknown == len(results) {
		t.Errorf("%d of %d outcomes are unknown; want those that ran, and not those held back", unknown, len(results))
	}
	testwait.Until(t, "every handler has returned", func() bool { return running.Load() == 0 })
}

func TestACallInFlightSurvivesARestartOfBothGateways(t *testing.T) {
	t.Parallel()
	a, b := testbed.Pair(t)
	entered, release := make(chan struct{}, 2), make(chan struct{})
	b.Serve("svc", func(context.Context, []byte) ([]byte, error) {
		entered <- struct{}{}
		<-release
		return nil, nil
	})
	result := callAsync(testbed.Context(t), a.Attach(), "svc@b", nil)
	testbed.Receive(t, entered)
	a.Stop()
	b.Stop()
	close(release)
	b.Restart()
	a.Restart()
	if err := testbed.Receive(t, result); err != nil || len(entered) != 0 {
		t.Fatalf("error %v, and the handler ran %d more times", err, len(entered))
	}
}

func TestAnOutageLongerThanTheResumeWindowSaysWhichCallsMayHaveRun(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a")
	entered := make(chan struct{}, 1)
	n.Serve("svc", func(ctx context.Context, msg []byte) ([]byte, error) {
		if len(msg) > 0 {
			entered <- struct{}{}
			<-ctx.Done()
		}
		return nil, nil
	})
	// A direct link would outlive the gateway, and the call would never lose its path.
	c, ctx := relayed.attach(n, client.WithResumeWindow(2*time.Second)), testbed.Context(t)
	sent := callAsync(ctx, c, "svc", []byte("block"))
	testbed.Receive(t, entered)
	n.Stop()
	wantOutcome(t, testbed.Receive(t, sent), client.ErrOutcomeUnknown, "resume window")
	_, err := c.Call(ctx, "svc", nil)
	wantOutcome(t, err, client.ErrNotDelivered, "resume window", "no gateway answers")
	n.Restart()
	if _, err := c.Call(ctx, "svc", nil); err != nil {
		t.Fatalf("after the outage: %v", err)
	}
}

func TestAServiceThatIsReplacedBetweenCallsFailsNone(t *testing.T) {
	t.Parallel()
	onPaths(t, everyPath, func(t *testing.T, p path) {
		n := testbed.Start(t, "a")
		c, ctx := p.attach(n), testbed.Context(t)
		for range 3 {
			service := n.Serve("echo", testbed.Echo)
			_, err := c.Call(ctx, "echo", nil)
			if err == nil {
				p.settle(t, n)
			}
			if err = errors.Join(err, service.Close()); err != nil {
				t.Fatal(err)
			}
			testwait.Until(t, "the name is free", func() bool { return len(n.Status().Services) == 0 })
		}
	})
}

func TestANameIsHeldByOneClient(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a")
	first := n.Serve("echo", testbed.Echo)
	if err := n.Attach().Handle("echo", testbed.Echo); err == nil || !strings.Contains(err.Error(), "taken by another client") {
		t.Errorf("a second client: %v", err)
	}
	if err := first.Handle("echo", testbed.Echo); err == nil || !strings.Contains(err.Error(), "already handles") {
		t.Errorf("the same client again: %v", err)
	}
	if _, err := first.Call(testbed.Context(t), "echo", nil); err != nil {
		t.Errorf("the first handler: %v", err)
	}
}

func TestCloseEndsCallsAndRefusesNewOnes(t *testing.T) {
	t.Parallel()
	onPaths(t, everyPath, func(t *testing.T, p path) {
		n := testbed.Start(t, "a")
		entered, cancelled := make(chan struct{}), make(chan struct{})
		n.Serve("svc", func(ctx context.Context, _ []byte) ([]byte, error) {
			close(entered)
			<-ctx.Done()
			close(cancelled)
			return nil, nil
		})
		c := p.attach(n)
		result := callAsync(context.Background(), c, "svc", nil)
		testbed.Receive(t, entered)
		p.settle(t, n)
		if err := c.Close(); err != nil {
			t.Fatal(err)
		}
		wantOutcome(t, testbed.Receive(t, result), client.ErrOutcomeUnknown, "closed")
		testbed.Receive(t, cancelled)
		_, err := c.Call(t.Context(), "svc", nil)
		wantOutcome(t, err, client.ErrNotDelivered, "closed")
	})
}

func TestAttachSaysWhereItFoundNoGateway(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if _, err := client.Attach(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "no gateway answers in "+dir) {
		t.Fatalf("got %v", err)
	}
}

func TestAHandlerThatEndsItsGoroutineLeavesTheServiceWorking(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a")
	n.Serve("svc", func(_ context.Context, msg []byte) ([]byte, error) {
		if len(msg) == 0 {
			runtime.Goexit()
		}
		return msg, nil
	})
	// An end that crosses the move to a direct link keeps its outcome, but loses its text.
	c, ctx := n.Attach(client.RelayOnly()), testbed.Context(t)
	_, err := c.Call(ctx, "svc", nil)
	wantOutcome(t, err, client.ErrOutcomeUnknown, "goroutine")
	if _, err := c.Call(ctx, "svc", []byte("x")); err != nil {
		t.Error(err)
	}
}

func TestAnEmptyDirectoryMeansTheOneInTheEnvironment(t *testing.T) {
	t.Setenv("SEAMGATE_DIR", testbed.Start(t, "here").Config.Dir)
	c, err := client.Attach(testbed.Context(t), "")
	if err != nil {
		t.Fatal(err)
	}
	if err := c.Close(); err != nil || c.Node() != "here" {
		t.Errorf("attached to node %q, error %v", c.Node(), err)
	}
}
