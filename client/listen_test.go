package client_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/testbed"
	"github.com/seamgate/seamgate/internal/testwait"
)

func listenBlocks(t *testing.T, c *client.Client, options ...client.ServeOption) net.Listener {
	t.Helper()
	l, err := c.ListenContext(testbed.Context(t), "blocks", options...)
	noError(t, err)
	return l
}

func dialBlocks(t *testing.T, c *client.Client) net.Conn {
	t.Helper()
	conn, err := c.Dial(testbed.Context(t), "blocks")
	noError(t, err)
	return conn
}

func wantCarried(t *testing.T, from, to net.Conn) {
	t.Helper()
	_, err := io.WriteString(from, "x")
	noError(t, err)
	_, err = io.ReadFull(to, make([]byte, 1))
	noError(t, err)
}

func TestAListenerIsReplacedInEachWayWithNoFailedDial(t *testing.T) {
	t.Parallel()
	for way, option := range map[string]client.ServeOption{"Replace": client.Replace(), "Standby": client.Standby()} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			behindEachGateway(t, func(t *testing.T, g *harness.Gateway) {
				ctx, old, dialler := testbed.Context(t), g.Attach(), g.Attach()
				accepting := greet(listenBlocks(t, old), "0")
				var greetings sync.Map
				var stopping atomic.Bool
				var diallers sync.WaitGroup
				defer diallers.Wait()
				defer stopping.Store(true)
				for range 4 {
					diallers.Go(func() {
						for !stopping.Load() {
							text, err := greeting(ctx, dialler)
							if err != nil || len(text) != 1 {
								t.Errorf("got %q and error %v", text, err)
								return
							}
							greetings.Store(text, true)
						}
					})
				}
				for _, text := range []string{"1", "2", "3"} {
					next, listening := g.Attach(), make(chan (<-chan error), 1)
					taken := async(func() error {
						l, err := next.ListenContext(ctx, "blocks", option)
						if err == nil {
							listening <- greet(l, text)
						}
						return err
					})
					if way == "Replace" {
						wantErrors(t, testbed.Receive(t, accepting), net.ErrClosed, client.ErrReplaced)
					}
					noError(t, old.Shutdown(ctx))
					noError(t, testbed.Receive(t, taken))
					old, accepting = next, <-listening
					testwait.Until(t, "the successor greets", func() bool {
						_, greeted := greetings.Load(text)
						return greeted || t.Failed()
					})
				}
			})
		})
	}
}

func TestALeavingListenerHandsOutItsBacklogAndAStandbyWaitsForItsStreams(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a")
	old, dialler, ctx := n.Attach(), n.Attach(), testbed.Context(t)
	l := listenBlocks(t, old)
	near := dialBlocks(t, dialler)
	left := async(func() error { return old.Shutdown(ctx) })
	waitWithdrawn(t, n)
	wantStandbyToWait(t, n.Attach)

	far, err := l.Accept()
	noError(t, err)
	_, err = l.Accept()
	wantErrors(t, err, net.ErrClosed, client.ErrShutdown)
	noError(t, l.Close())
	wantCarried(t, near, far)
	wantCarried(t, far, near)
	standby := attachLogged(n.Attach).standBy(t, testbed.Echo, client.Standby())
	wantWaiting(t, left)

	noError(t, far.Close())
	noError(t, testbed.Receive(t, left))
	noError(t, testbed.Receive(t, standby))
	if rest, err := io.ReadAll(near); len(rest) > 0 || err != nil {
		t.Errorf("the stream ended with %q and error %v", rest, err)
	}
}

func TestShutdownCountsTheStreamsThatItCuts(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a")
	c, dialler := n.Attach(), n.Attach()
	l := listenBlocks(t, c)
	accepted, waiting := dialBlocks(t, dialler), dialBlocks(t, dialler)
	_, err := l.Accept()
	noError(t, err)
	err = c.Shutdown(endedContext(t))
	wantErrors(t, err, context.Canceled)
	wantMention(t, err, "cut 2 streams")
	for _, conn := range []net.Conn{accepted, waiting} {
		_, err := conn.Read(make([]byte, 1))
		wantErrors(t, err, client.ErrOutcomeUnknown)
	}
}

func TestShutdownReportsABacklogThatTheProgramReset(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a")
	c, ctx := n.Attach(), testbed.Context(t)
	l := listenBlocks(t, c)
	dialBlocks(t, n.Attach())
	left := async(func() error { return c.Shutdown(ctx) })
	waitWithdrawn(t, n)
	noError(t, l.Close())
	wantMention(t, testbed.Receive(t, left), "cut 1 stream,")
}

func TestShutdownExpectsASuccessorForAListenerThatWasClosedFirst(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a")
	c := n.Attach()
	noError(t, listenBlocks(t, c).Close())
	wantExpected(t, n.Config.Dir, false)
	noError(t, c.Shutdown(testbed.Context(t)))
	wantExpected(t, n.Config.Dir, true)
}

func TestAHandlerAndAListenerShareANameAndAreReplacedTogether(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a")
	old, next, caller, ctx := n.Attach(), n.Attach(), n.Attach(), testbed.Context(t)
	s := serveBlocks(t, old, answering("old"))
	noError(t, listenBlocks(t, old).Close())
	wantAnswer(t, caller, "old")
	accepting := greet(listenBlocks(t, old), "old")

	serveBlocks(t, next, answering("new"), client.Replace())
	wantErrors(t, testbed.Receive(t, accepting), client.ErrReplaced)
	testbed.Receive(t, s.Done())
	// This dial comes before the successor's listener.
	var text string
	dialled := async(func() (err error) {
		text, err = greeting(ctx, caller)
		return err
	})
	testwait.Until(t, "the dial has been turned back", func() bool { return caller.RepeatsADial() || len(dialled) > 0 })
	greet(listenBlocks(t, next, client.Replace()), "new")
	if err := testbed.Receive(t, dialled); text != "new" || err != nil {
		t.Errorf("got %q and error %v", text, err)
	}
	wantAnswer(t, caller, "new")
}

func TestStreamsThatOutliveManyListenersCostABoundedNumberOfLooks(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a")
	c, dialler, ctx := n.Attach(), n.Attach(), testbed.Context(t)
	var accepted []net.Conn
	for i := range 50 {
		name := fmt.Sprint("once", i)
		l, err := c.Listen(name)
		noError(t, err)
		_, err = dialler.Dial(ctx, name)
		noError(t, err)
		conn, err := l.Accept()
		noError(t, err)
		noError(t, l.Close())
		accepted = append(accepted, conn)
	}
	if looks := c.FinishingLooks(); looks == 0 || looks > 500 {
		t.Errorf("the idle client looks at its closed listeners %d times a second", looks)
	}
	// Half are closed here, and half are ended by the far end.
	for _, conn := range accepted[:25] {
		noError(t, conn.Close())
	}
	noError(t, dialler.Close())
	testwait.Until(t, "every service has finished", func() bool { return c.FinishingLooks() == 0 })
}
