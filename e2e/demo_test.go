package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/negotiate"
)

// demoCommand gives the demo a TMPDIR that marks its files and its processes,
// and a variable that would stop any gateway that inherited it.
func demoCommand(t *testing.T) (cmd *exec.Cmd, tmp string) {
	cmd, tmp = harness.Today(t).Command(t, "demo"), harness.Dir(t)
	cmd.Env = append(os.Environ(), "TMPDIR="+tmp, "SEAMGATE_KEY_FILE="+filepath.Join(tmp, "absent"))
	return cmd, tmp
}

// demoTraces lists the files in tmp, and the processes that have it as TMPDIR.
func demoTraces(tmp string) (files, processes []string) {
	files, _ = filepath.Glob(filepath.Join(tmp, "*"))
	all, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range all {
		if environ, _ := os.ReadFile(path); bytes.Contains(environ, []byte("TMPDIR="+tmp+"\x00")) {
			processes = append(processes, filepath.Dir(path))
		}
	}
	return files, processes
}

func checkDemoIsGone(tmp string) error {
	if files, processes := demoTraces(tmp); len(files)+len(processes) > 0 {
		return fmt.Errorf("the demo has left %v and %v", files, processes)
	}
	return nil
}

func TestDemoRollsBothWaysWithCleanCountsAndLeavesNothing(t *testing.T) {
	cmd, tmp := demoCommand(t)
	out := harness.Output(t, cmd)
	wire := negotiate.Supported()
	for _, pattern := range []string{
		fmt.Sprintf(`(?s)Upgrade a.*wire %[2]d, shm.*SIGKILL.*Roll a back.*wire %[1]d, tcp +wire %[2]d, tcp`, wire.Min, wire.Max),
		`(?s)Upgrade the service on b.*Reboot c`,
		`(?s)Hot takeover of a.*Hot takeover of b.*Start a keeper.*Kill a with SIGKILL under.*Kill b, its other end.*TCP stream +[1-9]\d* KiB on one connection, intact`,
		`sent +[1-9]\d* .*\n(.*\n)*errors +0\nlost +0\nrepeated +0\nreordered +0\ncorrupt +0\nlongest pause +[1-9]`,
	} {
		if !regexp.MustCompile(pattern).MatchString(out) {
			t.Errorf("the output does not match %s:\n%s", pattern, out)
		}
	}
	if err := checkDemoIsGone(tmp); err != nil {
		t.Error(err)
	}
}

func TestDemoLeavesNothingWhenItIsStopped(t *testing.T) {
	start := func(t *testing.T) (*harness.Process, string) {
		cmd, tmp := demoCommand(t)
		process := harness.Start(t, "demo", cmd)
		harness.Eventually(t, "the demo, its janitor and three gateways under load", func() error {
			if files, processes := demoTraces(tmp); len(files) != 1 || len(processes) != 5 {
				return fmt.Errorf("found %v and %v", files, processes)
			}
			return harness.Mentions(process.Log(), "so far")
		})
		return process, tmp
	}
	t.Run("by Ctrl-C", func(t *testing.T) {
		process, tmp := start(t)
		process.Signal(syscall.SIGINT)
		if state := process.Wait(); state.ExitCode() != 1 {
			t.Errorf("it ended with %v", state)
		}
		process.WaitLog("interrupted")
		if err := checkDemoIsGone(tmp); err != nil {
			t.Error(err)
		}
	})
	t.Run("by SIGKILL", func(t *testing.T) {
		process, tmp := start(t)
		process.Stop(syscall.SIGKILL)
		harness.Eventually(t, "the janitor to finish", func() error { return checkDemoIsGone(tmp) })
	})
}
