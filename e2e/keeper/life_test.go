package keeper

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
)

func TestNewConnectionsWaitInTheBacklogWhileNoGatewayRuns(t *testing.T) {
	t.Parallel()
	b, routes := startBed(t)
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		b.near.Stop(signal)
		clients := []*end{routes[0].dial(), routes[1].dial()}
		for _, client := range clients {
			client.send()
		}
		b.near.Start()
		for i, client := range clients {
			p := routes[i].accept(client)
			p.server.receive()
			finish(p)
		}
	}
}

func TestKeeperAndGatewayStartInEitherOrder(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	routes := b.addRoutes()
	b.near.StartKeeper()
	b.near.Keeper.WaitLog("waits for a gateway")
	b.near.Start()
	b.far.Start()
	b.cluster.WaitMembers()
	pairs := connectEach(routes...)
	if keeper := b.far.Status().Keeper; keeper != (admin.Keeper{}) {
		t.Fatalf("with no keeper, the status is %+v", keeper)
	}
	b.far.StartKeeper()
	for _, g := range b.cluster.Gateways {
		g.WaitKeeper()
		if keeper := g.Status().Keeper; keeper.Sockets != len(pairs) {
			t.Fatalf("the status of %s is %+v, want %d sockets", g.Node, keeper, len(pairs))
		}
	}
	b.killBoth()
	finish(pairs...)
}

func TestEndsReachTheApplicationsWhileTheKeepersAreFrozen(t *testing.T) {
	t.Parallel()
	b, routes := startBed(t)
	endings := []func(first, second *end){
		func(first, second *end) { finish(pair{first, second}) },
		func(first, second *end) {
			noError(t, first.Close())
			second.wantEnd()
			harness.Eventually(t, "a write to fail", func() error {
				if _, err := second.Write([]byte{0}); !isReset(err) {
					return errors.New("the socket takes bytes for an application that has gone")
				}
				return nil
			})
		},
		func(first, second *end) {
			noError(t, reset(first.socket))
			second.wantCut()
			noError(t, second.Close())
		},
	}
	var steps []func()
	for _, ending := range endings {
		for _, r := range routes {
			p, q := r.connect(), r.connect()
			steps = append(steps, func() { ending(p.client, p.server) }, func() { ending(q.server, q.client) })
		}
	}
	for _, g := range b.cluster.Gateways {
		waitHeld(t, g, len(steps))
		g.Keeper.Freeze()
	}
	for _, step := range steps {
		step()
	}
	late := connectEach(routes...)
	// What a frozen keeper has been sent is as good as received.
	kill(b.near.Process, b.far.Process)
	for _, g := range b.cluster.Gateways {
		g.Keeper.Signal(syscall.SIGCONT)
		g.Start()
	}
	finish(late...)
	for _, g := range b.cluster.Gateways {
		waitHeld(t, g, 0)
	}
}

// A socket reports its reset once, and from then on reads as if its stream had ended.
func TestAResetThatOnlyADeadGatewayHasSeenIsPassedOn(t *testing.T) {
	t.Parallel()
	b, routes := startBed(t, "--heartbeat", "0")
	p := routes[0].connect()
	// The gateway is to find bytes and the reset together, and to be left with some of the bytes.
	b.far.Freeze()
	b.near.Freeze()
	for range 10 {
		p.client.send()
	}
	noError(t, reset(p.client.socket))
	b.near.Signal(syscall.SIGCONT)
	harness.Eventually(t, "the gateway to read", func() error {
		var list admin.Connections
		noError(t, json.Unmarshal([]byte(harness.Output(t, b.near.Command("connections", "--json"))), &list))
		if len(list.Connections) == 1 && list.Connections[0].SentBytes == stepBytes {
			return errors.New("it has read nothing new")
		}
		return nil
	})
	b.killBoth()
	err := p.server.tryReceive()
	for err == nil {
		err = p.server.tryReceive()
	}
	if !p.server.isCut(err) {
		t.Fatalf("the stream ended with %v, want a reset", err)
	}
}

func TestWithKeeperAndGatewayBothGoneTheApplicationsSeeResets(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(g *harness.Gateway){
		"killed":        func(g *harness.Gateway) { kill(g.Process, g.Keeper) },
		"gateway first": func(g *harness.Gateway) { g.Stop(syscall.SIGTERM); g.Keeper.Stop(syscall.SIGTERM) },
		"keeper first":  func(g *harness.Gateway) { g.Keeper.Stop(syscall.SIGTERM); g.Stop(syscall.SIGTERM) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// Far ends must hear of it without the window's help.
			b, routes := startBed(t, "--resume-window", "1h")
			for _, g := range b.cluster.Gateways {
				pairs := connectEach(routes...)
				stop(g)
				for _, p := range pairs {
					if g == b.near {
						p.client.wantCut()
						routes[0].wantRefused()
					} else {
						p.server.wantCut()
					}
				}
				g.StartKeeper()
				g.Start()
				for _, p := range pairs {
					if g == b.near {
						p.server.wantCut()
					} else {
						p.client.wantCut()
					}
				}
				b.cluster.WaitMembers()
				finish(connectEach(routes...)...)
			}
		})
	}
}

func TestWithNoGatewayForTheResumeWindowTheApplicationsSeeResets(t *testing.T) {
	t.Parallel()
	b, routes := startBed(t, "--resume-window", "3s")
	pairs := connectEach(routes...)
	b.near.Stop(syscall.SIGKILL)
	waiting := routes[0].dial()
	wantCut(pairs...)
	waiting.wantCut()
	b.near.Keeper.WaitLog("no gateway has come within the resume window")

	b.near.Start()
	b.cluster.WaitMembers()
	b.near.WaitKeeper()
	finish(connectEach(routes...)...)
}

func TestAWipedRunDirectoryCostsNoConnection(t *testing.T) {
	t.Parallel()
	b, routes := startBed(t)
	pairs := connectEach(routes...)
	wipe := func() {
		t.Helper()
		const ready = "keeper is ready"
		before := strings.Count(b.near.Keeper.Log(), ready)
		// In one step, since keeper and gateway make their files again.
		noError(t, os.Rename(b.near.Dir, harness.Dir(t)+"/wiped"))
		harness.Eventually(t, "the keeper to listen again", func() error {
			if strings.Count(b.near.Keeper.Log(), ready) == before {
				return errors.New("it has not said so")
			}
			return nil
		})
	}
	wipe()
	b.near.Restart(syscall.SIGKILL)
	exchange(pairs...)

	b.near.Stop(syscall.SIGKILL)
	wipe()
	b.near.Start()
	finish(pairs...)
}
