package client_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/testbed"
	"github.com/seamgate/seamgate/internal/testwait"
)

func directEnds(n *testbed.Node) int {
	ends := n.StatusWithChannels().Channels
	return len(slices.DeleteFunc(ends, func(c admin.Channel) bool { return !c.Direct || c.WaitsOn != "" }))
}

func TestNeighboursKeepTalkingWhileTheirGatewayIsDown(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a")
	log := &counter{t: t}
	if err := n.Serve("echo", testbed.Echo).Handle("log", log.handle); err != nil {
		t.Fatal(err)
	}
	c, ctx := n.Attach(), testbed.Context(t)
	next := 0
	exchange := func() {
		t.Helper()
		_, err := c.Call(ctx, "echo", pattern(100))
		if err = errors.Join(err, c.Send(ctx, "log", numbered(next, 50<<10)), c.Flush(ctx)); err != nil {
			t.Fatal(err)
		}
		next++
	}
	testwait.Until(t, "both channels run on a direct link", func() bool {
		exchange()
		return directEnds(n) == 4
	})
	for _, row := range n.Status().Clients {
		if len(row.Direct) != 1 || row.Direct[0].Channels != 2 {
			t.Errorf("status shows the direct links %+v", row.Direct)
		}
	}
	n.Stop()
	for range 50 {
		exchange()
	}
	if log.next.Load() != uint64(next) {
		t.Errorf("%d of %d messages were handled", log.next.Load(), next)
	}
}

func TestEitherNeighbourCanKeepTrafficOnTheRelay(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a")
	shy, open, ctx := n.Attach(client.RelayOnly()), n.Serve("open", testbed.Echo), testbed.Context(t)
	if err := shy.Handle("shy", testbed.Echo); err != nil {
		t.Fatal(err)
	}
	exchange := func() {
		for range 300 {
			_, toOpen := shy.Call(ctx, "open", nil)
			_, toShy := open.Call(ctx, "shy", nil)
			if err := errors.Join(toOpen, toShy); err != nil {
				t.Fatal(err)
			}
		}
	}
	exchange()
	// A pair that began later has had time to link, so these two have had it too.
	control := testbed.Start(t, "control")
	control.Serve("echo", testbed.Echo)
	if _, err := control.Attach().Call(ctx, "echo", nil); err != nil {
		t.Fatal(err)
	}
	direct.settle(t, control)
	exchange()
	if ends := directEnds(n); ends != 0 {
		t.Errorf("%d channel ends are on a direct link", ends)
	}
}

func TestBusyPollingServesManyCallersAndABlockedHandler(t *testing.T) {
	t.Parallel()
	onPaths(t, everyPath, func(t *testing.T, p path) {
		n := testbed.Start(t, "a")
		service, c, ctx := n.Attach(client.BusyPoll()), p.attach(n, client.BusyPoll()), testbed.Context(t)
		release := make(chan struct{})
		if err := service.Handle("svc", func(_ context.Context, msg []byte) ([]byte, error) {
			if len(msg) == 0 {
				<-release
			}
			return msg, nil
		}); err != nil {
			t.Fatal(err)
		}
		blocked := callAsync(ctx, c, "svc", nil)
		p.settle(t, n)
		var callers sync.WaitGroup
		for caller := range 4 {
			callers.Go(func() {
				for i := range 100 {
					req := pattern(1 + caller + i)
					if reply, err := c.Call(ctx, "svc", req); err != nil || !bytes.Equal(reply, req) {
						t.Errorf("wrong reply, error %v", err)
						return
					}
				}
			})
		}
		callers.Wait()
		close(release)
		if err := testbed.Receive(t, blocked); err != nil {
			t.Error(err)
		}
	})
}

func TestOneGoroutineKeepsManyCallsInFlightInItsOwnBuffers(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a")
	var arrived sync.WaitGroup
	calls := make([]client.Pending, 64)
	arrived.Add(len(calls))
	n.Serve("svc", func(_ context.Context, msg []byte) ([]byte, error) {
		arrived.Done()
		arrived.Wait() // so none is answered before all have begun
		return msg, nil
	})
	c, ctx := n.Attach(), testbed.Context(t)
	buffers := make([][100]byte, len(calls))
	for i := range calls {
		c.Start(ctx, &calls[i], "svc", pattern(1+i), buffers[i][:0])
	}
	for i := range calls {
		reply, err := calls[i].Wait()
		if err != nil || !bytes.Equal(reply, pattern(1+i)) || &reply[0] != &buffers[i][0] {
			t.Fatalf("call %d: a wrong reply or buffer, error %v", i, err)
		}
	}
	if _, err := calls[0].Wait(); err == nil {
		t.Error("a second Wait gave a result")
	}
}
