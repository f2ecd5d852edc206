package e2e

import (
	"os"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/rundir"
)

func TestASecondGatewayInADirectoryIsRefusedAndHarmsNothing(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t)
	first := cluster.Start("first")
	first.Echo("echo")
	boot := first.Status().Boot

	second := cluster.Add("second")
	second.Dir = first.Dir
	result := harness.Run(t, second.RunCommand())
	if result.Code <= 0 {
		t.Fatalf("the second gateway ended with %+v, want a failure", result)
	}
	noError(t, harness.Mentions(result.Stderr, first.Dir, "--dir"))

	// Both go through the first one's sockets afresh.
	wantEcho(t, first.Attach(), "echo")
	if got := first.Status().Boot; got != boot {
		t.Errorf("boot %s answers in the directory, want %s", got, boot)
	}
}

func TestADirectoryLeftBySIGKILLIsUsedAgain(t *testing.T) {
	t.Parallel()
	g := harness.NewCluster(t).Start("a")
	g.Echo("echo")
	// Only the call through the relay shows that both ends have attached again.
	caller, relayed := g.Attach(), g.Attach(client.RelayOnly())
	wantEcho(t, caller, "echo")
	wantEcho(t, relayed, "echo")
	waitDirect(g, 2)

	g.Stop(syscall.SIGKILL)
	for _, leftover := range []string{rundir.LockFile(g.Dir), rundir.LinkSocket(g.Dir), rundir.AdminSocket(g.Dir)} {
		_, err := os.Stat(leftover)
		noError(t, err)
	}
	g.Start()
	wantEcho(t, caller, "echo")
	wantEcho(t, relayed, "echo")
	wantEcho(t, g.Attach(), "echo")
}
