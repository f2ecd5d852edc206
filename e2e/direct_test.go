package e2e

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
)

// neighbours starts two load processes on g that send to each other: one on
// today's library, the other on that of build.
func neighbours(t *testing.T, g *harness.Gateway, build harness.Build) harness.Load {
	t.Helper()
	first := g.Load(harness.Today(t), []string{"second@" + g.Node}, "-name", "first")
	second := g.Load(build, []string{harness.LoadService + "@" + g.Node}, "-name", "second", "-serve", "second")
	g.WaitService("second")
	load := harness.Load{first, second}
	load.Start()
	return load
}

func waitDirect(g *harness.Gateway, clients int) {
	g.WaitStatus("channels on direct links", func(s admin.Status) error {
		inUse := func(d admin.DirectLink) bool { return d.Channels > 0 }
		linked := slices.DeleteFunc(s.Clients, func(c admin.Client) bool { return !slices.ContainsFunc(c.Direct, inUse) })
		if len(linked) != clients {
			return fmt.Errorf("%d clients use a direct link, want %d", len(linked), clients)
		}
		return nil
	})
}

// Two neighbours have a direct link, which a restart does not touch. Two others
// stay on the relay, and each SIGKILL takes a request of theirs with it.
func TestNeighboursFailNoCallWhileTheirGatewayRolls(t *testing.T) {
	t.Parallel()
	g := harness.NewCluster(t).Start("a", "--local-wire", "1")
	load := neighbours(t, g, harness.Today(t))
	var handled atomic.Int64
	noError(t, g.Attach().Handle("relayed", func(_ context.Context, msg []byte) ([]byte, error) {
		handled.Add(1)
		return msg, nil
	}))
	caller := g.Attach(client.RelayOnly())
	for i, wire := range []string{"1-2", "2", "1-2", "1"} {
		waitDirect(g, 2)
		wantEcho(t, caller, "relayed")
		signal := []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM}[i%2]
		if signal == syscall.SIGKILL {
			g.Freeze()
		}
		var call client.Pending
		request, before := noise(byte(i), 1000), handled.Load()
		caller.Start(harness.Context(t), &call, "relayed", request, nil)
		g.Flags = []string{"--local-wire", wire}
		g.Stop(signal)
		if signal == syscall.SIGKILL && handled.Load() != before {
			t.Fatal("the request got past the frozen gateway, so nothing was lost")
		}
		g.Start()
		reply, err := call.Wait()
		noError(t, err)
		wantSameBytes(t, "the reply", reply, request)
		if runs := handled.Load() - before; runs != 1 {
			t.Fatalf("the call ran %d times", runs)
		}
		load.Progress()
	}
	load.Finish()
}

func TestLong_NeighboursOnOldAndNewLibrariesFailNoCall(t *testing.T) {
	t.Parallel()
	for _, release := range harness.Releases(t) {
		t.Run(release.Name, func(t *testing.T) {
			t.Parallel()
			g := harness.NewCluster(t).Start("a")
			load := neighbours(t, g, release.Build(t))
			linked := 2
			if strings.HasPrefix(release.Name, "0.0.") { // from before direct links
				linked = 0
			}
			waitDirect(g, linked)
			g.Restart(syscall.SIGKILL)
			load.Progress()
			g.WaitService("second")
			waitDirect(g, linked)
			load.Finish()
		})
	}
}

func TestADirectLinkOutlivesTheGatewayAndReportsADeadNeighbour(t *testing.T) {
	t.Parallel()
	g := harness.NewCluster(t).Start("a", "--resume-window", "1h")
	service := harness.Start(t, "stall", exec.Command(harness.Today(t).Program(t, "./e2e/internal/stall"), g.Dir, "blocks"))
	g.WaitService("blocks")
	caller, failures := g.Attach(), make(chan error, 2)
	call := func(request string) {
		go func() {
			_, err := caller.Call(t.Context(), "blocks", []byte(request))
			failures <- err
		}()
		service.WaitLog(fmt.Sprintf("handling %q", request))
	}
	call("before")
	waitDirect(g, 2)
	g.Stop(syscall.SIGKILL)
	call("with no gateway")
	service.Stop(syscall.SIGKILL)
	for range 2 {
		wantOutcome(t, harness.Receive(t, "a call to fail", failures), client.ErrOutcomeUnknown, "process has gone")
	}
}
