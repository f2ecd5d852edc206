package client_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/internal/testbed"
)

// A primary and its backup: each takes calls from outside, and calls the other
// once for each. The handlers hold back until their service can admit no more.
func TestServicesThatCallEachOtherDoNotDeadlock(t *testing.T) {
	t.Parallel()
	for _, load := range []struct{ callers, calls, sizeBytes, admitted int }{
		{1, 300, 1 << 20, 127}, {1, 3000, 64, 1024}, {5, 1000, 64, client.MaxRunning},
	} {
		t.Run(fmt.Sprintf("%d times %d calls of %d bytes", load.callers, load.calls, load.sizeBytes), func(t *testing.T) {
			a, b := testbed.Pair(t)
			ctx, full := testbed.Context(t), make(chan struct{})
			var begun atomic.Int64
			outer, inner := append([]byte{1}, pattern(load.sizeBytes-1)...), append([]byte{0}, pattern(load.sizeBytes-1)...)
			var callers sync.WaitGroup
			clients := map[string]*client.Client{"s@b": a.Attach(), "s@a": b.Attach()}
			for other, c := range clients {
				err := c.Handle("s", func(ctx context.Context, msg []byte) ([]byte, error) {
					if msg[0] == 0 {
						return nil, nil
					}
					if begun.Add(1) == int64(2*load.admitted) {
						close(full)
					}
					select {
					case <-full:
					case <-ctx.Done():
					}
					return c.Call(ctx, other, inner)
				})
				if err != nil {
					t.Fatal(err)
				}
			}
			for i := range 2 * load.callers {
				other := []string{"s@a", "s@b"}[i%2]
				c := clients[other]
				if i >= 2 {
					c = a.Attach()
				}
				callers.Go(func() {
					calls := make([]client.Pending, load.calls)
					for i := range calls {
						c.Start(ctx, &calls[i], other, outer, nil)
					}
					var first error
					for i := range calls {
						if _, err := calls[i].Wait(); first == nil {
							first = err
						}
					}
					if first != nil {
						t.Error(first)
					}
				})
			}
			callers.Wait()
		})
	}
}

func TestAChainOfCallsEndsAtTheStatedDepth(t *testing.T) {
	t.Parallel()
	c, ctx := testbed.Start(t, "a").Attach(), testbed.Context(t)
	var refusal error
	err := c.Handle("chain", func(ctx context.Context, msg []byte) ([]byte, error) {
		reply, err := c.Call(ctx, "chain", []byte{msg[0] + 1})
		if errors.Is(err, client.ErrTooDeep) {
			refusal = err
			return msg, nil
		}
		return reply, err
	})
	if err != nil {
		t.Fatal(err)
	}
	if reply, err := c.Call(ctx, "chain", []byte{0}); err != nil || reply[0] != client.MaxDepth {
		t.Fatalf("the chain ended at %v with %v", reply, err)
	}
	wantOutcome(t, refusal, client.ErrNotDelivered, "at most 32 handlers")
}

func TestWorkThatNobodyWaitsForStartsAgainAtDepthZero(t *testing.T) {
	t.Parallel()
	c, ctx := testbed.Start(t, "a").Attach(), testbed.Context(t)
	const hops = 3 * client.MaxDepth
	result := make(chan error, 1)
	for name, pass := range map[string]func(ctx context.Context, next []byte) error{
		"messages": func(ctx context.Context, next []byte) error { return c.Send(ctx, "messages", next) },
		"afterwards": func(ctx context.Context, next []byte) error {
			client.AfterReply(ctx, func() {
				if _, err := c.Call(context.WithoutCancel(ctx), "afterwards", next); err != nil && !errors.Is(err, client.ErrClosed) {
					result <- err
				}
			})
			return nil
		},
	} {
		err := c.Handle(name, func(ctx context.Context, msg []byte) ([]byte, error) {
			if msg[0] == hops {
				result <- nil
			} else if err := pass(ctx, []byte{msg[0] + 1}); err != nil {
				result <- err
			}
			return nil, nil
		})
		if err = errors.Join(err, c.Send(ctx, name, []byte{0}), testbed.Receive(t, result)); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
	}
}
