package client_test

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/internal/testbed"
)

func TestAGatheredRequestArrivesAsOne(t *testing.T) {
	t.Parallel()
	a, b := testbed.Pair(t)
	b.Serve("echo", testbed.Echo)
	seed := rand.Uint64()
	t.Logf("seed %d", seed)
	c, ctx, rng, source := a.Attach(), testbed.Context(t), rand.New(rand.NewPCG(seed, 0)), pattern(1<<20)
	for range 100 {
		parts := make([][]byte, rng.IntN(6))
		for i := range parts {
			parts[i] = source[i:][:rng.IntN([]int{1, 30, 20 << 10, 300 << 10}[rng.IntN(4)])]
		}
		if reply, err := c.CallV(ctx, "echo@b", parts, nil); err != nil || !bytes.Equal(reply, slices.Concat(parts...)) {
			t.Fatalf("%d parts came back as %d bytes, with %v", len(parts), len(reply), err)
		}
	}
	var p client.Pending
	c.StartV(ctx, &p, "echo@b", slices.Repeat([][]byte{source}, 65), nil)
	_, err := p.Wait()
	wantOutcome(t, err, client.ErrTooLarge)
}

func TestDoneLetsOneGoroutineTakeTheFirstOfSeveralAnswers(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a")
	n.Serve("quick", testbed.Echo)
	began := make(chan struct{}, 1)
	n.Serve("slow", func(ctx context.Context, _ []byte) ([]byte, error) {
		began <- struct{}{}
		<-ctx.Done()
		return nil, ctx.Err()
	})
	for _, c := range []*client.Client{n.Attach(), n.Attach(client.BusyPoll())} {
		var quick, slow client.Pending
		testbed.Receive(t, quick.Done()) // nothing is under way
		for range 3 {
			ctx, cancel := context.WithCancel(testbed.Context(t))
			c.Start(ctx, &slow, "slow", nil, nil)
			c.Start(ctx, &quick, "quick", []byte("first"), nil)
			select {
			case <-slow.Done():
				t.Fatal("the slow call is done")
			case <-quick.Done():
			}
			testbed.Receive(t, began)
			cancel()
			testbed.Receive(t, slow.Done())
			if reply, err := quick.Wait(); string(reply) != "first" || err != nil {
				t.Fatalf("the quick call has %q and %v", reply, err)
			}
			if _, err := slow.Wait(); !errors.Is(err, context.Canceled) {
				t.Fatalf("the slow call has %v", err)
			}
		}
		c.Start(testbed.Context(t), &quick, "not a target", nil, nil)
		testbed.Receive(t, quick.Done())
		_, err := quick.Wait()
		wantOutcome(t, err, client.ErrNotDelivered)
	}
}
