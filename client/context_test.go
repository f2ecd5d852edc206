package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"strings"
	"sync"
	"testing"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/internal/testbed"
)

func TestAHandlerLearnsItsCaller(t *testing.T) {
	t.Parallel()
	a, b := testbed.Pair(t)
	ctx, seen := testbed.Context(t), make(chan client.Caller, 1)
	b.Serve("who", func(ctx context.Context, _ []byte) ([]byte, error) {
		seen <- client.CallerOf(ctx)
		return nil, nil
	})
	instances := make(map[string]bool)
	for _, node := range []*testbed.Node{a, a, b} {
		c := node.Attach()
		if _, err := c.Call(ctx, "who@b", nil); err != nil {
			t.Fatal(err)
		}
		ofCall := testbed.Receive(t, seen)
		if err := c.Send(ctx, "who@b", nil); err != nil {
			t.Fatal(err)
		}
		if ofMessage := testbed.Receive(t, seen); ofCall != ofMessage || ofCall.Node != node.Config.Name || ofCall.Instance == "" || instances[ofCall.Instance] {
			t.Fatalf("a client on %s is seen as %+v and %+v", node.Config.Name, ofCall, ofMessage)
		}
		instances[ofCall.Instance] = true
	}
	if caller := client.CallerOf(ctx); caller != (client.Caller{}) {
		t.Errorf("outside a handler the caller is %+v", caller)
	}
}

func TestMetadataReachesHandlersAndThoseThatTheyCall(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a")
	c, plain, seen := n.Attach(), testbed.Context(t), make(chan map[string]string, 8)
	n.Serve("back", func(ctx context.Context, _ []byte) ([]byte, error) {
		seen <- client.MetadataOf(ctx)
		return nil, nil
	})
	err := c.Handle("front", func(ctx context.Context, msg []byte) ([]byte, error) {
		return c.Call(client.WithMetadata(client.WithMetadata(ctx, "hop", "2"), "secret", ""), "back", msg)
	})
	ctx := plain
	first := map[string]string{"trace": "\x00\xff é", "hop": "1", "secret": "s", "": "no key"}
	for key, value := range first {
		ctx = client.WithMetadata(ctx, key, value)
	}
	_, short := c.Call(ctx, "front", nil)
	_, long := c.Call(ctx, "front", pattern(1<<20))
	_, none := c.Call(plain, "back", nil)
	if err = errors.Join(err, short, long, none, c.Send(ctx, "back", nil), c.Send(plain, "back", nil), c.Send(ctx, "back", pattern(2<<20))); err != nil {
		t.Fatal(err)
	}
	second := map[string]string{"trace": "\x00\xff é", "hop": "2", "": "no key"}
	for i, want := range []map[string]string{second, second, nil, first, nil, first} {
		if got := testbed.Receive(t, seen); !maps.Equal(got, want) {
			t.Errorf("operation %d has %q, want %q", i, got, want)
		}
	}
}

func TestMetadataOverTheLimitIsRefused(t *testing.T) {
	t.Parallel()
	c, ctx := testbed.Start(t, "a").Serve("echo", testbed.Echo), testbed.Context(t)
	if _, err := c.Call(client.WithMetadata(ctx, "k", strings.Repeat("v", client.MaxMetadataBytes-6)), "echo", nil); err != nil {
		t.Fatal(err)
	}
	ctx = client.WithMetadata(ctx, "k", strings.Repeat("v", client.MaxMetadataBytes))
	_, err := c.Call(ctx, "echo", nil)
	for _, err := range []error{err, c.Send(ctx, "echo", nil)} {
		wantOutcome(t, err, client.ErrNotDelivered, "metadata", "4096")
		wantOutcome(t, err, client.ErrTooLarge)
	}
	if _, err := c.Call(client.WithMetadata(ctx, "k", "short"), "echo", nil); err != nil {
		t.Fatalf("with the value replaced: %v", err)
	}
}

func TestAnErrorsCodeReachesTheCaller(t *testing.T) {
	t.Parallel()
	c, ctx := testbed.Start(t, "a").Attach(), testbed.Context(t)
	coded := client.Errorf(404, "block %d: %w", 7, fs.ErrNotExist)
	if !errors.Is(coded, fs.ErrNotExist) {
		t.Error("Errorf does not wrap")
	}
	cases := []struct {
		err  error
		code int
	}{
		{coded, 404}, {fmt.Errorf("reading: %w", coded), 404}, {client.Errorf(-5, "outer: %w", coded), -5},
		{&client.RemoteError{Target: "far@b", Message: "full", Code: 28}, 28}, {errors.New("plain"), 0},
	}
	if err := c.Handle("fail", func(_ context.Context, msg []byte) ([]byte, error) { return nil, cases[msg[0]].err }); err != nil {
		t.Fatal(err)
	}
	for i, want := range cases {
		_, err := c.Call(ctx, "fail", []byte{byte(i)})
		if remote, ok := errors.AsType[*client.RemoteError](err); !ok || remote.Code != want.code || remote.Message != want.err.Error() {
			t.Errorf("%v arrives as %#v", want.err, err)
		}
	}
}

func TestAGatewaySaysWhetherTheServiceOrTheNodeIsMissing(t *testing.T) {
	t.Parallel()
	a, _ := testbed.Pair(t)
	c, ctx := a.Attach(), testbed.Context(t)
	for target, want := range map[string]error{"none": client.ErrNoService, "none@b": client.ErrNoService, "none@z": client.ErrNoNode} {
		_, called := c.Call(ctx, target, nil)
		_, dialled := c.Dial(ctx, target)
		for _, err := range []error{called, dialled, errors.Join(c.Send(ctx, target, nil), c.Flush(ctx))} {
			wantOutcome(t, err, client.ErrNotDelivered)
			if !errors.Is(err, want) || errors.Is(err, client.ErrNoService) == errors.Is(err, client.ErrNoNode) {
				t.Errorf("%s: %v does not match only %v", target, err, want)
			}
		}
	}
}

// The service spoils each buffer as soon as it is told that it may.
func TestAfterReplyLetsAServicePoolItsReplies(t *testing.T) {
	t.Parallel()
	a, b := testbed.Pair(t)
	var lent sync.WaitGroup
	b.Serve("pool", func(ctx context.Context, msg []byte) ([]byte, error) {
		reply := bytes.Clone(msg)
		lent.Add(1)
		client.AfterReply(ctx, func() {
			clear(reply)
			lent.Done()
		})
		return reply, nil
	})
	c, ctx := a.Attach(), testbed.Context(t)
	for _, size := range []int{10, 20 << 10, 8 << 20} {
		calls, req := make([]client.Pending, 4), pattern(size)
		for i := range calls {
			c.Start(ctx, &calls[i], "pool@b", req, nil)
		}
		a.Restart()
		for i := range calls {
			if reply, err := calls[i].Wait(); err != nil || !bytes.Equal(reply, req) {
				t.Fatalf("%d bytes: the reply differs, error %v", size, err)
			}
		}
	}
	if err := errors.Join(c.Send(ctx, "pool@b", nil), c.Flush(ctx)); err != nil {
		t.Fatal(err)
	}
	returned := make(chan struct{})
	go func() {
		lent.Wait()
		close(returned)
	}()
	testbed.Receive(t, returned)
}

func TestAHandlersContextEndsWithItEvenIfNobodyLookedBefore(t *testing.T) {
	t.Parallel()
	kept := make(chan context.Context, 1)
	c := testbed.Start(t, "a").Serve("keep", func(ctx context.Context, _ []byte) ([]byte, error) {
		kept <- ctx
		return nil, nil
	})
	if _, err := c.Call(testbed.Context(t), "keep", nil); err != nil {
		t.Fatal(err)
	}
	child, cancel := context.WithCancel(<-kept)
	defer cancel()
	if _, bounded := child.Deadline(); !errors.Is(child.Err(), context.Canceled) || !bounded {
		t.Fatalf("the context has the error %v, and its deadline is %v", child.Err(), bounded)
	}
}
