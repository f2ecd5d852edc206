package client_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/presence"
	"github.com/seamgate/seamgate/internal/testbed"
	"github.com/seamgate/seamgate/internal/testwait"
)

// wantExpected checks whether a gateway that started now would hold new callers of blocks.
func wantExpected(t *testing.T, dir string, want bool) {
	t.Helper()
	f, err := presence.Create(dir, 0o600)
	noError(t, err)
	defer f.Close()
	if got := f.Expected(time.Now()).Has("blocks"); got != want {
		t.Fatalf("a successor is expected: %t, want %t", got, want)
	}
}

func endedContext(t *testing.T) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	return ctx
}

func wantMention(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error that mentions %q", err, text)
	}
}

func waitWithdrawn(t *testing.T, n *testbed.Node) {
	t.Helper()
	testwait.Until(t, "the name is withdrawn", func() bool { return len(n.Status().Services) == 0 })
}

func TestAServiceIsReplacedInEachWayWithNoFailedCallOrLostMessage(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"Replace", "Standby", "stop and start"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			behindEachGateway(t, func(t *testing.T, g *harness.Gateway) {
				ctx, tr := testbed.Context(t), &traffic{t: t, running: make(map[int]int)}
				var handled [4]atomic.Int64
				old := g.Attach()
				service := serveBlocks(t, old, tr.handler(0, &handled[0]))
				tr.start(g.Attach(), g.Attach(client.RelayOnly()))
				for i := 1; ; i++ {
					testwait.Until(t, "the instance has work", func() bool { return handled[i-1].Load() >= 50 || t.Failed() })
					if i == len(handled) {
						break
					}
					next, handler := attachLogged(g.Attach), tr.handler(i, &handled[i])
					switch way {
					case "Replace":
						successor := serveBlocks(t, next.Client, handler, client.Replace())
						testbed.Receive(t, service.Done())
						wantErrors(t, service.Err(), client.ErrReplaced)
						noError(t, old.Shutdown(ctx))
						service = successor
					case "Standby":
						standby := next.standBy(t, handler, client.Standby())
						noError(t, old.Shutdown(ctx))
						noError(t, testbed.Receive(t, standby))
					default:
						noError(t, old.Shutdown(ctx))
						serveBlocks(t, next.Client, handler)
					}
					old = next.Client
				}
				tr.stop()
				if tr.overlap && way != "Replace" {
					t.Error("two instances ran handlers at once")
				}
				wantExpected(t, g.Dir, false)
			})
		})
	}
}

func TestReplaceTakesNewWorkWhileTheHolderFinishes(t *testing.T) {
	t.Parallel()
	behindEachGateway(t, func(t *testing.T, g *harness.Gateway) {
		b, caller := newBlocker(t), g.Attach()
		old := serveBlocks(t, g.Attach(), b.handle)
		begun := b.occupy(t, caller)
		serveBlocks(t, g.Attach(), answering("successor"), client.Replace())
		wantAnswer(t, g.Attach(), "successor")
		if err := old.Err(); err != nil {
			t.Fatalf("done with %v while its handler runs", err)
		}
		b.letGo()
		noError(t, testbed.Receive(t, begun))
		testbed.Receive(t, old.Done())
		wantErrors(t, old.Err(), client.ErrReplaced)
		wantAnswer(t, caller, "successor")
	})
}

func TestAStandbyWaitsForAHandlerThatWasAbandoned(t *testing.T) {
	t.Parallel()
	for name, abandon := range map[string]func(*testing.T, loggedClient, *client.Service){
		"Close": func(t *testing.T, c loggedClient, _ *client.Service) {
			noError(t, c.Close())
			if c.logged("handlers still run") != 1 {
				t.Error("Close did not warn of the handler")
			}
		},
		"Client.Shutdown": func(t *testing.T, c loggedClient, _ *client.Service) {
			err := c.Shutdown(endedContext(t))
			wantErrors(t, err, context.Canceled)
			wantMention(t, err, "service blocks: abandoned 1 running")
		},
		"Service.Shutdown": func(t *testing.T, _ loggedClient, s *client.Service) {
			err := s.Shutdown(endedContext(t))
			wantErrors(t, err, context.Canceled)
			wantMention(t, err, "service blocks: abandoned 1 running")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			behindEachGateway(t, func(t *testing.T, g *harness.Gateway) {
				b, old := newBlocker(t), attachLogged(g.Attach)
				service := serveBlocks(t, old.Client, b.handle)
				begun := b.occupy(t, g.Attach())
				abandon(t, old, service)
				wantOutcome(t, testbed.Receive(t, begun), client.ErrOutcomeUnknown)

				standby := attachLogged(g.Attach).standBy(t, testbed.Echo, client.Standby())
				if err := service.Err(); err != nil {
					t.Fatalf("done with %v while its handler runs", err)
				}
				b.letGo()
				noError(t, testbed.Receive(t, standby))
				testbed.Receive(t, service.Done())
			})
		})
	}
}

func TestAFinishingHandlerCanStillCallAndSend(t *testing.T) {
	t.Parallel()
	for cause, leave := range map[error]func(*client.Client, context.Context) error{
		client.ErrClosed:   func(c *client.Client, _ context.Context) error { return c.Close() },
		client.ErrShutdown: (*client.Client).Shutdown,
	} {
		n, b, log := testbed.Start(t, "a"), newBlocker(t), &counter{t: t}
		c, backup, ctx := n.Attach(), n.Serve("backup", testbed.Echo), testbed.Context(t)
		noError(t, backup.Handle("log", log.handle))
		s := serveBlocks(t, c, func(ctx context.Context, msg []byte) ([]byte, error) {
			_, _ = b.handle(ctx, msg)
			if _, err := c.Call(ctx, "backup", msg); err != nil {
				return nil, err
			}
			return nil, c.Send(ctx, "log", numbered(0, 0))
		})
		begun := b.occupy(t, n.Attach())
		left := async(func() error { return leave(c, ctx) })
		testwait.Until(t, "the name is withdrawn", func() bool { return len(n.Status().Services) == 2 })
		wantErrors(t, c.Handle("more", testbed.Echo), client.ErrClosed)
		wantWaiting(t, left)
		b.letGo()
		noError(t, testbed.Receive(t, begun))
		noError(t, testbed.Receive(t, left))
		wantErrors(t, s.Err(), cause)
		if log.next.Load() != 1 {
			t.Errorf("%v: the handler's message was not flushed", cause)
		}
		wantExpected(t, n.Config.Dir, cause == client.ErrShutdown) //nolint:errorlint // a key of the table
		noError(t, c.Shutdown(ctx))
	}
}

func TestShutdownSaysSoIfASenderHasNotAcknowledged(t *testing.T) {
	t.Parallel()
	t.Run("when its context ends", func(t *testing.T) {
		t.Parallel()
		n := testbed.Start(t, "a")
		c := n.Serve("blocks", testbed.Echo)
		wantAnswer(t, n.Attach(client.RelayOnly()), "echo")
		n.Stop()
		wantMention(t, c.Shutdown(endedContext(t)), "has not acknowledged")
	})
	t.Run("when the resume window does", func(t *testing.T) {
		t.Parallel()
		n, b, brief := testbed.Start(t, "a"), newBlocker(t), client.WithResumeWindow(time.Second)
		s := serveBlocks(t, n.Attach(brief), b.handle)
		b.occupy(t, n.Attach(brief, client.RelayOnly()))
		n.Stop()
		b.letGo()
		wantErrors(t, s.Shutdown(testbed.Context(t)), client.ErrOutcomeUnknown)
	})
}

func TestShutdownOfAnIdleServiceNeedsNoTimeAndLeavesTheClientsOtherNames(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a")
	c := n.Serve("other", testbed.Echo)
	s := serveBlocks(t, c, testbed.Echo)
	noError(t, s.Shutdown(endedContext(t)))
	wantErrors(t, s.Err(), client.ErrShutdown)
	_, err := n.Attach().Call(testbed.Context(t), "other", nil)
	noError(t, err)
}

func TestShutdownFinishesThroughARestartOfTheGateway(t *testing.T) {
	t.Parallel()
	behindEachGateway(t, func(t *testing.T, g *harness.Gateway) {
		b, old, caller, ctx := newBlocker(t), g.Attach(), g.Attach(client.RelayOnly()), testbed.Context(t)
		s := serveBlocks(t, old, b.handle)
		begun := b.occupy(t, caller)
		g.Stop(syscall.SIGKILL)
		left := async(func() error { return old.Shutdown(ctx) })
		b.letGo()
		testbed.Receive(t, s.Done())
		wantWaiting(t, left)
		g.Start()
		noError(t, testbed.Receive(t, begun))
		noError(t, testbed.Receive(t, left))
		serveBlocks(t, g.Attach(), answering("successor"))
		wantAnswer(t, caller, "successor")
	})
}

func TestNewCallersWaitBehindTheFirstReleaseForAsLongAsTheHolderFinishes(t *testing.T) {
	t.Parallel()
	g := harness.NewCluster(t).Add("a")
	g.Build = firstRelease(t)
	g.Start()
	b, old, ctx := newBlocker(t), g.Attach(), testbed.Context(t)
	serveBlocks(t, old, b.handle)
	b.occupy(t, g.Attach())
	standby := attachLogged(g.Attach).standBy(t, testbed.Echo, client.Standby())
	left := async(func() error { return old.Shutdown(ctx) })
	reminded := func(count int) bool { return strings.Count(g.Log(), "service has attached") > count }
	g.WaitStatus("the withdrawal", func(s admin.Status) error {
		if len(s.Services) > 0 {
			return errors.New("the name is offered")
		}
		return nil
	})
	newcomer := callAsync(ctx, g.Attach(), "blocks", nil)
	testwait.Until(t, "that gateway's own 3 s are over", func() bool { return reminded(4) || len(newcomer) > 0 })
	b.letGo()
	noError(t, errors.Join(testbed.Receive(t, left), testbed.Receive(t, standby), testbed.Receive(t, newcomer)))
}

func TestCloseCutsAShutdownShort(t *testing.T) {
	t.Parallel()
	for _, waitsFor := range []string{"a handler", "its flush"} {
		t.Run(waitsFor, func(t *testing.T) {
			t.Parallel()
			n, b := testbed.Start(t, "a"), newBlocker(t)
			c, ctx := n.Serve("blocks", b.handle), testbed.Context(t)
			if waitsFor == "a handler" {
				b.occupy(t, n.Attach())
			} else {
				n.Serve("log", b.handle)
				noError(t, c.Send(ctx, "log", nil))
				testbed.Receive(t, b.entered)
			}
			left := async(func() error { return c.Shutdown(context.Background()) })
			testwait.Until(t, "Shutdown waits for "+waitsFor, func() bool {
				if waitsFor == "a handler" {
					return len(n.Status().Services) == 0
				}
				_, err := c.Call(endedContext(t), "log", nil)
				return errors.Is(err, client.ErrClosed)
			})
			noError(t, testbed.Receive(t, async(c.Close)))
			if testbed.Receive(t, left) == nil {
				t.Error("Shutdown reports nothing unfinished")
			}
			b.letGo()
		})
	}
}

func TestAnInstanceCountsAsAliveUntilItHasClosed(t *testing.T) {
	t.Parallel()
	n, b, ctx := testbed.Start(t, "a"), newBlocker(t), testbed.Context(t)
	c := n.Serve("blocks", b.handle)
	f, err := presence.Create(n.Config.Dir, 0o600)
	noError(t, err)
	defer f.Close()
	wantVerdict := func(want presence.Verdict) {
		t.Helper()
		if got := f.Judge(c.InstanceID(), channel.Proof{File: f.ID()}); got != want {
			t.Fatalf("the instance is %v, want %v", got, want)
		}
	}
	b.occupy(t, n.Attach())
	left := async(func() error { return c.Shutdown(ctx) })
	waitWithdrawn(t, n)
	n.Restart()
	wantVerdict(presence.Alive)
	b.letGo()
	noError(t, testbed.Receive(t, left))
	wantVerdict(presence.Gone)
}
