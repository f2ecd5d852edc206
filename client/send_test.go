package client_test

import (
	"context"
	"encoding/binary"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/internal/testbed"
	"github.com/seamgate/seamgate/internal/testwait"
)

// counter is a service that expects messages numbered from zero.
type counter struct {
	t    *testing.T
	next atomic.Uint64
}

func (c *counter) handle(_ context.Context, msg []byte) ([]byte, error) {
	if got, want := binary.BigEndian.Uint64(msg), c.next.Add(1)-1; got != want {
		c.t.Errorf("message %d came where %d was due", got, want)
	}
	return nil, errors.New("a result that is dropped")
}

func numbered(number, size int) []byte {
	msg := make([]byte, 8+size)
	binary.BigEndian.PutUint64(msg, uint64(number))
	return msg
}

func TestMessagesArriveOnceAndInOrderAcrossRestarts(t *testing.T) {
	t.Parallel()
	a, b := testbed.Pair(t)
	service := &counter{t: t}
	b.Serve("log", service.handle)
	c, ctx := a.Attach(), testbed.Context(t)
	const count = 3000
	for i := range count {
		size := i % 700
		if i%500 == 0 {
			size = 2 << 20
		}
		if err := c.Send(ctx, "log@b", numbered(i, size)); err != nil {
			t.Fatal(err)
		}
		switch i {
		case 1001:
			a.Restart()
		case 2001:
			b.Restart()
		}
	}
	if err := c.Flush(ctx); err != nil || service.next.Load() != count {
		t.Fatalf("after Flush %d of %d are handled, error %v", service.next.Load(), count, err)
	}
}

func TestALostMessageFailsLaterSendsUntilFlushReportsIt(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a")
	c, ctx := n.Attach(), testbed.Context(t)
	var err error
	testwait.Until(t, "the loss is known", func() bool {
		err = c.Send(ctx, "log", nil)
		return err != nil
	})
	service := &counter{t: t}
	n.Serve("log", service.handle)
	wantOutcome(t, c.Send(ctx, "log", numbered(7, 0)), client.ErrNotDelivered, "earlier message was lost", "Flush")
	wantOutcome(t, c.Flush(ctx), client.ErrNotDelivered, "no service log")
	if err := errors.Join(c.Send(ctx, "log", numbered(0, 0)), c.Flush(ctx)); err != nil || service.next.Load() != 1 {
		t.Fatalf("after the report: %d handled, error %v", service.next.Load(), err)
	}
}

func TestAStuckOneWayHandlerStallsItsSenderAndNotCalls(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a")
	service, release := &counter{t: t}, make(chan struct{})
	n.Serve("svc", func(ctx context.Context, msg []byte) ([]byte, error) {
		if len(msg) == 0 {
			return nil, nil
		}
		<-release
		return service.handle(ctx, msg)
	})
	c, ctx := n.Attach(), testbed.Context(t)
	// More than all the bounds on the way add up to, so the sender must block.
	const count = 400
	var sent atomic.Int64
	result := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < count && err == nil; i++ {
			err = c.Send(ctx, "svc", numbered(i, 100<<10))
			sent.Add(1)
		}
		result <- errors.Join(err, c.Flush(ctx))
	}()
	testwait.Until(t, "messages back up", func() bool { return sent.Load() >= 15 })
	for range 100 {
		if _, err := c.Call(ctx, "svc", nil); err != nil {
			t.Fatal(err)
		}
	}
	if sent.Load() == count {
		t.Error("the sender was never held back")
	}
	close(release)
	if err := testbed.Receive(t, result); err != nil || service.next.Load() != count {
		t.Fatalf("%d of %d handled, error %v", service.next.Load(), count, err)
	}
}

func TestCloseDeliversWhatWasNotFlushed(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a")
	service := &counter{t: t}
	n.Serve("log", service.handle)
	c := n.Attach()
	if err := errors.Join(c.Send(t.Context(), "log", numbered(0, 0)), c.Close()); err != nil || service.next.Load() != 1 {
		t.Fatalf("%d handled, error %v", service.next.Load(), err)
	}
}

func TestCloseReportsWhatItCouldNotDeliver(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a")
	c := n.Attach()
	n.Stop()
	if err := c.Send(t.Context(), "log", nil); err != nil {
		t.Fatal(err)
	}
	wantOutcome(t, c.Close(), client.ErrOutcomeUnknown, "log@a")
}

func TestFlushDoesNotSayNotDeliveredOnceAnyMessageHasRun(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a")
	log := &counter{t: t}
	service, c, ctx := n.Serve("log", log.handle), n.Attach(), testbed.Context(t)
	if err := errors.Join(c.Send(ctx, "log", numbered(0, 0)), c.Send(ctx, "nothing", nil)); err != nil {
		t.Fatal(err)
	}
	wantOutcome(t, c.Flush(ctx), client.ErrOutcomeUnknown, "nothing@a")

	if err := c.Send(ctx, "log", numbered(1, 0)); err != nil {
		t.Fatal(err)
	}
	testwait.Until(t, "the message has run", func() bool { return log.next.Load() == 2 })
	if err := errors.Join(service.Close(), c.Send(ctx, "log", numbered(2, 0))); err != nil {
		t.Fatal(err)
	}
	wantOutcome(t, c.Flush(ctx), client.ErrOutcomeUnknown, "log@a")
}
