package client_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/gateway"
	"github.com/seamgate/seamgate/internal/testbed"
	"github.com/seamgate/seamgate/internal/testwait"
)

func watch(t *testing.T, c *client.Client, service string) <-chan []client.Instance {
	t.Helper()
	changes, err := c.Watch(testbed.Context(t), service)
	if err != nil {
		t.Fatal(err)
	}
	return changes
}

func states(instances []client.Instance) string {
	var words []string
	for _, i := range instances {
		words = append(words, i.Node+"="+string(i.State))
	}
	return strings.Join(words, " ")
}

// awaitStates reads a watch until it says want, such as "a=fit b=draining".
func awaitStates(t *testing.T, changes <-chan []client.Instance, want string) []client.Instance {
	t.Helper()
	last := "nothing"
	for instances := range changes {
		if last = states(instances); last == want {
			return instances
		}
	}
	t.Fatalf("the watch ended with %q, and never said %q", last, want)
	return nil
}

func TestLookupSeesAServiceAsSoonAsItIsHandled(t *testing.T) {
	t.Parallel()
	a := testbed.Start(t, "a")
	server, asker := a.Attach(), a.Attach()
	for i := range 50 {
		name := fmt.Sprint("svc", i)
		if before, err := asker.Lookup(testbed.Context(t), name); err != nil || len(before) != 0 {
			t.Fatalf("before %s was handled: %v, %v", name, before, err)
		}
		if err := server.Handle(name, testbed.Echo); err != nil {
			t.Fatal(err)
		}
		if after, err := asker.Lookup(testbed.Context(t), name); err != nil || states(after) != "a=fit" {
			t.Fatalf("after %s was handled: %v, %v", name, after, err)
		}
	}
}

func TestWatchFollowsAServiceThroughItsLife(t *testing.T) {
	t.Parallel()
	a, b := testbed.Pair(t)
	changes := watch(t, a.Attach(), "blocks")
	if present := testbed.Receive(t, changes); len(present) != 0 {
		t.Fatalf("nobody offers the service, yet it is on %v", present)
	}

	server := b.Serve("blocks", testbed.Echo)
	first := awaitStates(t, changes, "b=fit")[0].ID
	a.Serve("whoami", func(ctx context.Context, _ []byte) ([]byte, error) {
		caller := client.CallerOf(ctx)
		return []byte(caller.Instance), nil
	})
	if id, err := server.Call(testbed.Context(t), "whoami@a", nil); err != nil || string(id) != first {
		t.Errorf("the instance is listed as %s, and calls as %s (%v)", first, id, err)
	}

	b.Drain(true)
	awaitStates(t, changes, "b=draining")
	b.Drain(false)
	awaitStates(t, changes, "b=fit")

	if err := server.Shutdown(testbed.Context(t)); err != nil {
		t.Fatal(err)
	}
	if absent := awaitStates(t, changes, "b=absent")[0]; absent.ID != "" {
		t.Errorf("an absent service has the instance %s", absent.ID)
	}
	b.Serve("blocks", testbed.Echo)
	second := awaitStates(t, changes, "b=fit")[0].ID
	if second == first {
		t.Error("the restarted service has its old ID")
	}

	b.Stop()
	awaitStates(t, changes, "b=down")
	b.Restart()
	if back := awaitStates(t, changes, "b=fit")[0]; back.ID != second {
		t.Errorf("the service outlived its gateway, yet its ID went from %s to %s", second, back.ID)
	}
}

func TestWhatIsGoneForGoodLeavesTheListing(t *testing.T) {
	t.Parallel()
	a, b := testbed.Pair(t, func(cfg *gateway.Config) { cfg.ResumeWindow = 2 * time.Second })
	closed := a.Serve("blocks", testbed.Echo)
	b.Serve("blocks", testbed.Echo)
	changes := watch(t, a.Attach(), "blocks")
	awaitStates(t, changes, "a=fit b=fit")
	b.Stop()
	if err := closed.Close(); err != nil {
		t.Fatal(err)
	}
	awaitStates(t, changes, "")
}

func TestAWatchOutlastsItsGatewayAndEndsWithItsContextOrClient(t *testing.T) {
	t.Parallel()
	a, b := testbed.Pair(t)
	c := b.Attach()
	ctx, cancel := context.WithCancel(testbed.Context(t))
	defer cancel()
	cancelled, err := c.Watch(ctx, "blocks")
	if err != nil {
		t.Fatal(err)
	}
	unread, kept := watch(t, c, "blocks"), watch(t, c, "blocks")
	cancel()
	<-cancelled // the first listing
	if _, open := <-cancelled; open {
		t.Error("a cancelled watch was told more")
	}

	b.Stop()
	a.Serve("blocks", testbed.Echo)
	brief, stop := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer stop()
	if _, err := c.Lookup(brief, "other"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a lookup with no gateway: %v", err)
	}
	b.Restart()
	awaitStates(t, kept, "a=fit")

	if err := c.Close(); err != nil {
		t.Fatal(err)
	}
	var left []string
	for instances := range unread {
		left = append(left, states(instances))
	}
	if !slices.Equal(left, []string{"a=fit"}) {
		t.Errorf("a watch that nobody read held %q, and should hold only the latest", left)
	}
	if _, err := c.Lookup(t.Context(), "blocks"); !errors.Is(err, client.ErrClosed) {
		t.Errorf("a lookup after Close: %v", err)
	}
}

func TestLookupRefusesATargetInPlaceOfAService(t *testing.T) {
	t.Parallel()
	_, err := testbed.Start(t, "a").Attach().Lookup(testbed.Context(t), "blocks@*")
	if err == nil || !strings.Contains(err.Error(), `holds '@'`) {
		t.Errorf("got %v", err)
	}
}

// The page is far over a packet, and its listings over what a client may leave unread.
func TestAFullNodeIsListedAndOneWatchTooManyIsRefused(t *testing.T) {
	t.Parallel()
	const limit = 4096
	name := func(i int) string { return fmt.Sprintf("%0128d", i) }
	a := testbed.Start(t, "a", func(cfg *gateway.Config) {
		for i := range limit {
			cfg.Expose = append(cfg.Expose, gateway.Expose{Service: name(i), Address: gateway.Address{Network: "unix", Address: cfg.Dir + "/unused"}})
		}
	})
	b := testbed.Start(t, "b", testbed.Join(a))
	c := b.Attach()
	ctx, cancel := context.WithCancel(testbed.Context(t))
	defer cancel()
	if _, err := c.Watch(ctx, name(0)); err != nil {
		t.Fatal(err)
	}
	var watches []<-chan []client.Instance
	for i := 1; i < limit; i++ {
		watches = append(watches, watch(t, c, name(i)))
	}
	a.Drain(true)
	for _, changes := range watches {
		awaitStates(t, changes, "a=draining")
	}
	if _, err := c.Lookup(testbed.Context(t), "more"); err == nil || !strings.Contains(err.Error(), "limit of 4096") {
		t.Errorf("one more: %v", err)
	}
	cancel()
	testwait.Until(t, "the ended watch has made room", func() bool {
		_, err := c.Lookup(testbed.Context(t), "more")
		return err == nil
	})
}

func TestAServiceThatExpectsASuccessorStaysListedAfterOneThatClosed(t *testing.T) {
	t.Parallel()
	a := testbed.Start(t, "a")
	c, shutDown, closed := a.Attach(), a.Serve("expected", testbed.Echo), a.Serve("closed", testbed.Echo)
	changes := watch(t, c, "closed")
	if err := errors.Join(shutDown.Shutdown(testbed.Context(t)), closed.Close()); err != nil {
		t.Fatal(err)
	}
	awaitStates(t, changes, "")
	if found, err := c.Lookup(testbed.Context(t), "expected"); err != nil || states(found) != "a=absent" {
		t.Errorf("got %v, %v", found, err)
	}
}

// A handler may run on the goroutine that reads the gateway's answer.
func TestAHandlerCanLookUp(t *testing.T) {
	t.Parallel()
	a, b := testbed.Pair(t)
	for i, server := range []*client.Client{a.Attach(), a.Attach(client.BusyPoll())} {
		name := fmt.Sprint("where", i)
		err := server.Handle(name, func(ctx context.Context, _ []byte) ([]byte, error) {
			found, err := server.Lookup(ctx, name)
			return []byte(states(found)), err
		})
		if err != nil {
			t.Fatal(err)
		}
		caller := b.Attach()
		for range 20 {
			if reply, err := caller.Call(testbed.Context(t), name+"@a", nil); err != nil || string(reply) != "a=fit" {
				t.Fatalf("got %q, %v", reply, err)
			}
		}
	}
}
