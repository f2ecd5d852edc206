package client_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/gateway"
	"github.com/seamgate/seamgate/internal/rundir"
	"github.com/seamgate/seamgate/internal/testbed"
	"github.com/seamgate/seamgate/internal/testwait"
)

// pollHandle calls Handle for blocks until that gives anything but ErrNameTaken.
// tried waits for a further try that began after it was called.
func pollHandle(t *testing.T, c *client.Client) (result <-chan error, tried func()) {
	var tries atomic.Int64
	result = async(func() error {
		for ; ; tries.Add(1) {
			if err := c.Handle("blocks", answering("standby")); !errors.Is(err, client.ErrNameTaken) {
				return err
			}
		}
	})
	return result, func() {
		t.Helper()
		goal := tries.Load() + 2
		testwait.Until(t, "the standby tries again", func() bool { return tries.Load() >= goal || len(result) > 0 })
		wantWaiting(t, result)
	}
}

func TestAStandbyThatPollsHandleNeverGetsAHeldNameThroughGatewayRolls(t *testing.T) {
	t.Parallel()
	for name, build := range map[string]func(*testing.T) harness.Build{
		"holder today": func(t *testing.T) harness.Build { return harness.Today(t) },
		"holder 0.1.0": firstRelease,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			behindEachGateway(t, func(t *testing.T, g *harness.Gateway) {
				holder := serveProcess(t, build(t), g)
				g.WaitService("blocks")
				standby := attachLogged(g.Attach)
				result, tried := pollHandle(t, standby.Client)
				for roll, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGKILL, syscall.SIGKILL} {
					tried()
					g.Stop(signal)
					tried()
					g.Start()
					standby.waitLogged(t, "attached to the gateway again", roll+1)
					tried()
					wantAnswer(t, g.Attach(), "echo")
				}
				holder.Stop(syscall.SIGKILL)
				noError(t, testbed.Receive(t, result))
				wantAnswer(t, g.Attach(), "standby")
			})
		})
	}
}

func TestANameHasOneHolderWhileNoGatewayRuns(t *testing.T) {
	t.Parallel()
	behindEachGateway(t, func(t *testing.T, g *harness.Gateway) {
		first, second, third := g.Attach(), attachLogged(g.Attach), g.Attach()
		g.Stop(syscall.SIGKILL)
		noError(t, first.Handle("blocks", answering("first")))
		wantErrors(t, second.Handle("blocks", testbed.Echo), client.ErrNameTaken)
		_, err := second.Listen("blocks")
		wantErrors(t, err, client.ErrNameTaken)

		standby := second.standBy(t, answering("second"), client.Standby())
		noError(t, first.Close())
		noError(t, testbed.Receive(t, standby))
		serveBlocks(t, third, answering("third"), client.Replace())
		second.waitLogged(t, "has taken a name over", 1)
		g.Start()
		wantAnswer(t, g.Attach(), "third")
	})
}

func TestAFrozenHolderKeepsItsNameThroughAGatewayRestart(t *testing.T) {
	t.Parallel()
	behindEachGateway(t, func(t *testing.T, g *harness.Gateway) {
		holder := serveProcess(t, harness.Today(t), g)
		g.WaitService("blocks")
		holder.Freeze()
		g.Restart(syscall.SIGKILL)
		wantErrors(t, g.Attach().Handle("blocks", answering("rival")), client.ErrNameTaken)
		wantStandbyToWait(t, g.Attach)
		holder.Signal(syscall.SIGCONT)
		g.WaitService("blocks")
		wantAnswer(t, g.Attach(), "echo")
	})
}

func TestAHolderLocksItsNameAgainAfterAWipe(t *testing.T) {
	t.Parallel()
	behindEachGateway(t, func(t *testing.T, g *harness.Gateway) {
		holder := serveProcess(t, harness.Today(t), g)
		g.WaitService("blocks")
		early := attachLogged(g.Attach)
		standby := early.standBy(t, answering("standby"), client.Standby())
		holder.Freeze()
		restartWiped(t, g)
		early.waitLogged(t, "attached to the gateway again", 1)
		holder.Signal(syscall.SIGCONT)
		g.WaitService("blocks")
		wantAnswer(t, g.Attach(), "echo")

		late := g.Attach()
		g.Stop(syscall.SIGKILL)
		wantErrors(t, late.Handle("blocks", testbed.Echo), client.ErrNameTaken)
		wantWaiting(t, standby)
		holder.Stop(syscall.SIGKILL)
		noError(t, testbed.Receive(t, standby))
	})
}

func TestAHolderWhoseNameWasTakenAfterAWipeIsTold(t *testing.T) {
	t.Parallel()
	for name, build := range map[string]func(*testing.T) harness.Build{
		"by today": func(t *testing.T) harness.Build { return harness.Today(t) },
		"by 0.1.0": firstRelease,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			behindEachGateway(t, func(t *testing.T, g *harness.Gateway) {
				holder := serveProcess(t, harness.Today(t), g, "--standby")
				holder.WaitLog("serving")
				holder.Freeze()
				restartWiped(t, g)
				serveProcess(t, build(t), g)
				g.WaitService("blocks")
				holder.Signal(syscall.SIGCONT)
				holder.WaitLog("has taken a name over")
				if state := holder.Wait(); !state.Success() {
					t.Errorf("the holder ended with %v", state)
				}
				wantAnswer(t, g.Attach(), "echo")
			})
		})
	}
}

func TestAHolderOfTheFirstReleaseIsWaitedForAlsoThroughARestart(t *testing.T) {
	t.Parallel()
	for name, option := range map[string]client.ServeOption{"Replace": client.Replace(), "Standby": client.Standby()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			behindEachGateway(t, func(t *testing.T, g *harness.Gateway) {
				holder := serveProcess(t, firstRelease(t), g)
				g.WaitService("blocks")
				successor := attachLogged(g.Attach).standBy(t, answering("successor"), option)
				g.Restart(syscall.SIGKILL)
				wantAnswer(t, g.Attach(), "echo")
				wantWaiting(t, successor)
				holder.Stop(syscall.SIGTERM)
				noError(t, testbed.Receive(t, successor))
				wantAnswer(t, g.Attach(), "successor")
			})
		})
	}
}

func TestWithoutLocksTheGatewayAloneKeepsNames(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a", func(cfg *gateway.Config) {
		noError(t, os.WriteFile(rundir.InstancesFile(cfg.Dir), []byte("not a lock file"), 0o600))
	})
	first, second := attachLogged(n.Attach), attachLogged(n.Attach)
	s := serveBlocks(t, first.Client, answering("first"))
	wantErrors(t, second.Handle("blocks", testbed.Echo), client.ErrNameTaken)
	successor := second.standBy(t, answering("second"), client.Replace())
	n.Restart()
	caller := n.Attach()
	wantAnswer(t, caller, "first")
	noError(t, s.Shutdown(testbed.Context(t)))
	noError(t, testbed.Receive(t, successor))
	wantAnswer(t, caller, "second")
	if count := second.logged("without locks"); count != 1 {
		t.Errorf("it warned %d times", count)
	}
}

func TestAWaitForANameEndsWithItsContextAndLeavesNothing(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a")
	holder, standby := n.Serve("blocks", answering("holder")), attachLogged(n.Attach)
	ctx, cancel := context.WithCancel(t.Context())
	result := async(func() error {
		_, err := standby.Serve(ctx, "blocks", testbed.Echo, client.Standby())
		return err
	})
	standby.waitLogged(t, "waiting for the holder", 1)
	wantErrors(t, standby.Handle("blocks", testbed.Echo), client.ErrNameTaken)
	cancel()
	wantErrors(t, testbed.Receive(t, result), context.Canceled, client.ErrNameTaken)
	_, err := standby.Serve(ctx, "blocks", testbed.Echo, client.Replace())
	wantErrors(t, err, context.Canceled)
	wantAnswer(t, standby.Client, "holder")

	noError(t, holder.Close())
	noError(t, standby.Handle("blocks", answering("standby")))
	wantAnswer(t, standby.Client, "standby")
}

func TestAClientCanTakeANameAgainTheMomentItHasGivenItUp(t *testing.T) {
	t.Parallel()
	behindEachGateway(t, func(t *testing.T, g *harness.Gateway) {
		c := g.Attach()
		for round := range 20 {
			l, err := c.Listen("blocks")
			noError(t, err)
			noError(t, l.Close())
			text := strings.Repeat("x", round)
			s := serveBlocks(t, c, answering(text))
			wantAnswer(t, c, text)
			noError(t, s.Shutdown(testbed.Context(t)))
		}
	})
}

func TestServeHandsOverByFlagAndSignal(t *testing.T) {
	t.Parallel()
	behindEachGateway(t, func(t *testing.T, g *harness.Gateway) {
		today, caller := harness.Today(t), g.Attach()
		first := serveProcess(t, today, g)
		first.WaitLog("serving")
		wantAnswer(t, caller, "echo")
		if code := serveProcess(t, today, g, "--replace", "--standby").Wait().ExitCode(); code != 2 {
			t.Errorf("both flags give status %d", code)
		}

		second := serveProcess(t, today, g, "--replace")
		if state := first.Wait(); !state.Success() {
			t.Errorf("the replaced one ended with %v", state)
		}
		wantAnswer(t, caller, "echo")

		third := serveProcess(t, today, g, "--standby")
		third.WaitLog("waiting for the holder")
		second.Stop(syscall.SIGTERM)
		wantAnswer(t, caller, "echo")
		third.Stop(syscall.SIGTERM)
		wantExpected(t, g.Dir, true)
	})
}
