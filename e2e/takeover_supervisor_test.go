package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/seamgate/seamgate/e2e/harness"
)

func TestSystemdHearsOfReadinessAndOfEachNewMainProcess(t *testing.T) {
	path := harness.Dir(t) + "/notify"
	notify, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: path})
	noError(t, err)
	defer notify.Close()
	raw, err := notify.SyscallConn()
	noError(t, err)
	noError(t, raw.Control(func(fd uintptr) {
		noError(t, syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_PASSCRED, 1))
	}))
	noError(t, notify.SetDeadline(time.Now().Add(harness.Patience)))
	// With NotifyAccess=main, systemd ignores every sender but the main process.
	wantFrom := func(sender, mainPID int) {
		t.Helper()
		text, control := make([]byte, 256), make([]byte, 256)
		for {
			n, controlBytes, _, _, err := notify.ReadMsgUnix(text, control)
			noError(t, err)
			messages, err := syscall.ParseSocketControlMessage(control[:controlBytes])
			noError(t, err)
			cred, err := syscall.ParseUnixCredentials(&messages[0])
			noError(t, err)
			if int(cred.Pid) == sender && string(text[:n]) == fmt.Sprintf("MAINPID=%d\nREADY=1", mainPID) {
				return
			}
		}
	}

	g := harness.NewCluster(t).Add("a")
	cmd := g.RunCommand()
	cmd.Env = []string{"NOTIFY_SOCKET=" + path}
	g.Process = harness.Start(t, "gateway-a", cmd)
	wantFrom(g.PID(), g.PID())
	for range 2 {
		mainPID := g.Status().PID // at once: READY promises that it answers
		wantFrom(mainPID, upgradeTo(t, g, g.Build.Seamgate(t)).ToPID)
	}
}

// startAsPIDOne starts g in a PID namespace of its own, and returns its id
// outside. g.Process is unshare, which exits with the same status.
func startAsPIDOne(t *testing.T, g *harness.Gateway) int {
	harness.Require(t, "unshare")
	inNamespace := func(args ...string) *exec.Cmd {
		return exec.Command("unshare", append([]string{"--pid", "--kill-child"}, args...)...)
	}
	if probe := harness.Run(t, inNamespace("true")); probe.Code != 0 {
		harness.Lacking(t, "cannot make a PID namespace: "+probe.Stderr)
	}
	g.Process = harness.Start(t, "gateway-"+g.Node, inNamespace(g.RunCommand().Args...))
	harness.Output(t, g.Command("wait"))
	if pid := g.Status().PID; pid != 1 {
		t.Fatalf("the gateway is process %d", pid)
	}
	return onlyChild(t, g.PID())
}

func stopPIDOne(t *testing.T, g *harness.Gateway, pidOne int) {
	noError(t, syscall.Kill(pidOne, syscall.SIGTERM))
	if state := g.Wait(); !state.Success() {
		t.Errorf("PID 1 ended with %v", state)
	}
	g.WaitLog("gateway has stopped")
}

// onlyChild waits until a process has exactly one child, zombies included.
func onlyChild(t *testing.T, parent int) (child int) {
	harness.Eventually(t, "a process to have one child", func() error {
		var children []int
		paths, _ := filepath.Glob("/proc/[0-9]*/status") // the pattern is sound
		for _, path := range paths {
			if status, _ := os.ReadFile(path); strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", parent)) {
				child, _ = strconv.Atoi(filepath.Base(filepath.Dir(path)))
				children = append(children, child)
			}
		}
		if len(children) != 1 {
			return fmt.Errorf("its children are %v", children)
		}
		return nil
	})
	return child
}

func TestPIDOneStaysThroughTakeoversAndPassesOnSIGTERM(t *testing.T) {
	b := newTakeoverBed(t, "tcp")
	pidOne := startAsPIDOne(t, b.near)
	b.far.Start()
	b.cluster.WaitMembers()
	f := b.flow()
	for range 4 {
		upgradeTo(t, b.near, b.near.Build.Seamgate(t))
		f.progress()
	}
	b.near.WaitLog("staying as PID 1")
	harness.Eventually(t, "every old process to end", func() error {
		if count := strings.Count(b.near.Log(), "gateway has been taken over"); count < 4 {
			return fmt.Errorf("%d have", count)
		}
		return nil
	})
	onlyChild(t, pidOne)
	b.finish(f)
	stopPIDOne(t, b.near, pidOne)
}

func TestPIDOneExitsAsItsGatewayDid(t *testing.T) {
	g := harness.NewCluster(t).Add("a")
	pidOne := startAsPIDOne(t, g)
	upgradeTo(t, g, g.Build.Seamgate(t))
	noError(t, syscall.Kill(onlyChild(t, pidOne), syscall.SIGKILL))
	if code := g.Wait().ExitCode(); code != 128+int(syscall.SIGKILL) {
		t.Errorf("PID 1 ended with status %d", code)
	}
}

func TestPIDOneFollowsAGatewayThatIsNotItsChild(t *testing.T) {
	harness.Require(t, "nsenter")
	g := harness.NewCluster(t).Add("a")
	pidOne := startAsPIDOne(t, g)
	// As `docker exec` would start it.
	args := append([]string{"--pid", "--target", strconv.Itoa(pidOne)}, g.RunCommand("--takeover").Args...)
	harness.Start(t, "gateway-a", exec.Command("nsenter", args...))
	g.WaitLog("staying as PID 1")
	stopPIDOne(t, g, pidOne)
}
