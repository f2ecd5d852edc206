package client_test

import (
	"context"
	"errors"
	"testing"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/internal/testbed"
	"github.com/seamgate/seamgate/internal/testwait"
)

func TestABareTargetFollowsAGatewayThatComesBackUnderAnotherName(t *testing.T) {
	t.Parallel()
	n, ctx := testbed.Start(t, "old"), testbed.Context(t)
	n.Serve("echo", testbed.Echo)
	callers := []*client.Client{n.Attach(), n.Attach(client.RelayOnly())}
	use := func() {
		t.Helper()
		for _, c := range callers {
			testwait.Until(t, "the caller is attached", func() bool { return c.Node() == n.Config.Name })
			_, short := c.Call(ctx, "echo", nil)
			_, long := c.Call(ctx, "echo", pattern(1<<20))
			if err := errors.Join(short, long, c.Send(ctx, "echo", nil), c.Flush(ctx)); err != nil {
				t.Fatalf("on node %s: %v", n.Config.Name, err)
			}
		}
	}
	use()
	n.Config.Name = "new"
	n.Restart()
	use()
}

func TestFlushTargetWaitsForOneTargetAndCountsItsMessages(t *testing.T) {
	t.Parallel()
	n, ctx, release := testbed.Start(t, "a"), testbed.Context(t), make(chan struct{})
	n.Serve("quick", testbed.Echo)
	n.Serve("stuck", func(context.Context, []byte) ([]byte, error) {
		<-release
		return nil, nil
	})
	c := n.Attach()
	for _, target := range []string{"stuck", "quick", "quick@a", "quick"} {
		if err := c.Send(ctx, target, nil); err != nil {
			t.Fatal(err)
		}
	}
	want := func(target string, count int) {
		t.Helper()
		if handled, err := c.FlushTarget(ctx, target); handled != count || err != nil {
			t.Errorf("%s: %d were handled, with %v; want %d", target, handled, err, count)
		}
	}
	want("quick", 3)
	want("quick", 0)
	want("never-used", 0)
	over, cancel := context.WithCancel(ctx)
	cancel()
	_, err := c.FlushTarget(over, "stuck")
	wantOutcome(t, err, client.ErrOutcomeUnknown)
	close(release)
	want("stuck", 1)
	_, err = c.FlushTarget(ctx, "not a target")
	wantOutcome(t, err, client.ErrNotDelivered, "SERVICE@NODE")
}
