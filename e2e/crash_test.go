package e2e

import (
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
)

func TestACrashDoesNotEndWithTheStatusOfABadConfiguration(t *testing.T) {
	t.Parallel()
	g := harness.NewCluster(t).Add("a")
	// Not through the harness, which fails a test whose process has crashed.
	var log strings.Builder
	cmd := g.RunCommand()
	runtime.LockOSThread() // Pdeathsig follows the thread, and other tests end threads
	defer runtime.UnlockOSThread()
	cmd.Stderr, cmd.SysProcAttr = &log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	noError(t, cmd.Start())
	defer func() { _ = cmd.Process.Kill() }()
	harness.Output(t, g.Command("wait"))

	noError(t, cmd.Process.Signal(syscall.SIGQUIT))
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	err := harness.Receive(t, "the gateway's end", ended)
	if cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGABRT {
		t.Errorf("it ended with %v", err)
	}
	noError(t, harness.Mentions(log.String(), "SIGQUIT: quit", "main.runGateway"))
}
