package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
)

func TestLong_ConnectionsOutliveTheGatewaysContainerBesideAKeepers(t *testing.T) {
	t.Parallel()
	requireContainers(t)
	const nextRelease = "0.99.0"
	today, next := harness.Today(t), harness.Today(t).Stamped(nextRelease)
	next.Seamgate(t)
	b := newTakeoverBed(t, "tcp")
	key, err := os.ReadFile(b.cluster.UseKey())
	noError(t, err)
	start := func(g *harness.Gateway, image harness.Build) {
		args := append(g.RunCommand().Args[1:], "--dir", "/run/seamgate", "--key-file", "/run/seamgate/key")
		g.Process = harness.Start(t, "gateway-"+g.Node, inContainerOf(t, image, g.Dir, args...))
		g.WaitStatus("process 1 to answer, with a keeper", func(s admin.Status) error {
			if s.PID != 1 || !s.Keeper.Attached || (s.Release == nextRelease) != (image == next) {
				return fmt.Errorf("it is process %d of release %s, and the keeper is %+v", s.PID, s.Release, s.Keeper)
			}
			return nil
		})
		wantApart(t, g.Process, g.Keeper)
	}
	for _, g := range b.cluster.Gateways {
		g.Dir = harness.Dir(t)
		keyFile := filepath.Join(g.Dir, "key")
		noError(t, os.WriteFile(keyFile, key, 0o600))
		noError(t, os.Chown(keyFile, ordinaryUser, ordinaryUser))
		noError(t, os.Chown(g.Dir, ordinaryUser, ordinaryUser))
		g.Keeper = harness.Start(t, "keeper-"+g.Node, inContainer(t, g.Dir, "keep", "--dir", "/run/seamgate"))
		start(g, today)
	}
	b.cluster.WaitMembers()

	flow := b.flow()
	for _, step := range []struct {
		signal syscall.Signal
		image  harness.Build
	}{{syscall.SIGTERM, next}, {syscall.SIGKILL, today}} {
		for _, g := range b.cluster.Gateways {
			// The namespaces end with their process 1, and with the unshare that waits for it.
			noError(t, syscall.Kill(onlyChild(t, g.PID()), step.signal))
			g.Wait()
			start(g, step.image)
			flow.progress()
		}
	}
	b.finish(flow)

	// As the pod is deleted.
	flow = b.flow()
	noError(t, syscall.Kill(onlyChild(t, b.near.Keeper.PID()), syscall.SIGTERM))
	if state := b.near.Keeper.Wait(); !state.Success() {
		t.Fatalf("the keeper ended with %v", state)
	}
	noError(t, syscall.Kill(onlyChild(t, b.near.PID()), syscall.SIGTERM))
	wantResetError(t, "the client's", flow.ended)
	wantResetError(t, "the server's", b.endings)
}
