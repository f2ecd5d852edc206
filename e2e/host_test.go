package e2e

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
)

// fullPipe returns a pipe on which a write blocks until the reader has taken something.
func fullPipe(t *testing.T) (r, w *os.File) {
	r, w, err := os.Pipe()
	noError(t, err)
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	sizeBytes, err := unix.FcntlInt(w.Fd(), unix.F_GETPIPE_SZ, 0)
	noError(t, err)
	_, err = w.WriteString(strings.Repeat("\n", sizeBytes))
	noError(t, err)
	return r, w
}

func waitHostProblem(g *harness.Gateway, unready bool, parts ...string) {
	g.WaitStatus("a problem of the host", func(s admin.Status) error {
		if !slices.ContainsFunc(s.HostProblems, func(p admin.HostProblem) bool {
			return p.Unready == unready && harness.Mentions(p.Problem, parts...) == nil
		}) {
			return fmt.Errorf("none mentions %q", parts)
		}
		return nil
	})
}

func waitAnswer(g *harness.Gateway) {
	g.WaitStatus("the gateway to start", func(admin.Status) error { return nil })
}

func TestALogThatNobodyReadsHoldsUpNoTrafficTakeoverOrExit(t *testing.T) {
	t.Parallel()
	b := newTakeoverBed(t, "tcp")
	r, w := fullPipe(t)
	launch := func(flags ...string) *harness.Process {
		cmd := b.near.RunCommand(flags...)
		cmd.Stdout, cmd.Stderr = w, w
		return harness.Start(t, "unread", cmd)
	}
	far := b.far.RunCommand()
	_, far.Stderr = fullPipe(t)
	b.far.Process = harness.Start(t, "never-read", far)
	first := launch()
	b.near.Process = first
	b.cluster.WaitMembers()
	flow := b.flow()
	flow.progress()
	waitHostProblem(b.near, false, "the log takes no lines")

	if state := launch().Wait(); state.ExitCode() != 1 {
		t.Errorf("a second gateway in the directory ended with %v", state)
	}
	b.near.Process = launch("--takeover")
	if state := first.Wait(); !state.Success() {
		t.Errorf("the old process ended with %v", state)
	}
	flow.progress()
	b.finish(flow)
	b.far.Stop(syscall.SIGTERM)

	log := make(chan []byte)
	go func() {
		all, _ := io.ReadAll(r)
		log <- all
	}()
	b.near.Stop(syscall.SIGTERM)
	noError(t, w.Close())
	noError(t, harness.Mentions(string(harness.Receive(t, "the log", log)), "took over", "gateway has stopped"))
}

func TestANotifySocketThatNobodyReadsHoldsUpNoStop(t *testing.T) {
	t.Parallel()
	address := &net.UnixAddr{Name: harness.Dir(t) + "/notify"}
	notify, err := net.ListenUnixgram("unixgram", address)
	noError(t, err)
	defer notify.Close()
	// Each message has a sender of its own, so that it is the receiver that runs full.
	for full := false; !full; {
		sender, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
		noError(t, err)
		err = unix.Sendto(sender, []byte{0}, unix.MSG_DONTWAIT, &unix.SockaddrUnix{Name: address.Name})
		noError(t, unix.Close(sender))
		if full = errors.Is(err, unix.EAGAIN); !full {
			noError(t, err)
		}
	}
	g := harness.NewCluster(t).Add("a")
	cmd := g.RunCommand()
	cmd.Env = []string{"NOTIFY_SOCKET=" + address.Name}
	g.Process = harness.Start(t, "unheard", cmd)
	waitAnswer(g)
	wantReload(t, g, nil, nil)
	g.Stop(syscall.SIGTERM)
	g.WaitLog("systemd does not take")
}

// A FIFO with no writer stands for a file on a mount that hangs.
func TestLong_FilesThatHangFailAReloadOrAnUpgradeAndNothingElse(t *testing.T) {
	t.Parallel()
	file := filepath.Join(harness.Dir(t), "seamgate.yaml")
	rewrite(t, file, "log-level: info")
	g := harness.NewCluster(t).Start("a", "--config", file)
	noError(t, errors.Join(os.Remove(file), syscall.Mkfifo(file, 0o700)))
	upgrade := harness.Start(t, "upgrade", g.Command("upgrade", "--binary", file))
	wantFailedCommand(t, harness.Run(t, g.Command("reload")), "the configuration file does not answer", "nothing has changed")
	upgrade.WaitLog(file, "does not answer")

	noError(t, os.Remove(file))
	rewrite(t, file, "log-level: debug")
	wantReload(t, g, []string{"log-level"}, nil)
	g.Stop(syscall.SIGTERM)
}

// launchWithOwnFiles starts g where /etc/hosts has those lines, and the host's name is its own to change.
func launchWithOwnFiles(t *testing.T, g *harness.Gateway, hosts ...string) {
	harness.Require(t, "unshare", "mount")
	path := filepath.Join(harness.Dir(t), "hosts")
	rewrite(t, path, hosts...)
	script := `mount --bind "$0" /etc/hosts && echo ` + g.Node + ` >/proc/sys/kernel/hostname && exec "$@"`
	g.Process = harness.Start(t, "gateway-"+g.Node, exec.Command("unshare", append([]string{"-mu", "sh", "-c", script, path}, g.RunCommand().Args...)...))
	waitAnswer(g)
}

func TestAGatewayOnAHostThatChangesFollowsOrSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	harness.Require(t, "nsenter")
	network, cluster := harness.NewNetwork(t), harness.NewCluster(t, "--transports", "tcp")
	cluster.UseKey()
	a, b := cluster.Add("a"), cluster.Add("b")
	for i, g := range cluster.Gateways {
		g.MoveTo(network.AddHost())
		harness.Output(t, g.Host.Command("ip", "address", "add", fmt.Sprintf("10.9.0.%d/24", i+1), "dev", "eth0"))
		g.Listen, g.Advertise, g.Seeds = "0.0.0.0:7470", g.Node+":7470", []string{"a:7470", "b:7470"}
	}

	// As Debian has it, each host's own name is a loopback address.
	launchWithOwnFiles(t, a, "127.0.1.1 a", "10.9.0.2 b")
	launchWithOwnFiles(t, b, "127.0.1.1 b", "10.9.0.1 a")
	b.WaitStatus("a's address", func(s admin.Status) error { return harness.Mentions(harness.Member(s, "a").Address, "10.9.0.1:7470") })
	harness.Output(t, b.Command("ping", "a"))
	noError(t, harness.Mentions(harness.Output(t, a.Command("doctor")), "loopback address 127.0.1.1"))

	harness.Output(t, exec.Command("nsenter", "-u", "-t", fmt.Sprint(a.PID()), "sh", "-c", "echo other >/proc/sys/kernel/hostname"))
	waitHostProblem(a, false, "from a to other", "--name a")

	harness.Output(t, b.Host.Command("ip", "address", "delete", "10.9.0.2/24", "dev", "eth0"))
	waitHostProblem(b, true, "no longer has the address 10.9.0.2")
	if result := harness.Run(t, b.Command("doctor", "--timeout", "1s")); result.Code != 1 || !strings.Contains(result.Stdout, "no longer has the address") {
		t.Errorf("the doctor gave %+v", result)
	}
	// A takeover that keeps the address does not hide that, and one with the new address mends it.
	b.Advertise, b.Seeds = "10.9.0.2:7470", []string{a.Host.IP + ":7470"}
	takeOverByHand(t, b)
	waitHostProblem(b, true, "no longer has the address 10.9.0.2")
	b.Advertise = b.Host.IP + ":7470"
	takeOverByHand(t, b)
	if problems := b.Status().HostProblems; len(problems) > 0 {
		t.Errorf("at its new address: %+v", problems)
	}

	b.Advertise = "127.0.0.1:7470"
	takeOverByHand(t, b)
	waitHostProblem(b, false, "peers are told the loopback address 127.0.0.1:7470")
}

func TestAnotherUserIsToldWhatKeepsItOutAndTheRemedyWorks(t *testing.T) {
	t.Parallel()
	g := harness.NewCluster(t).Add("a")
	parent := harness.Dir(t)
	g.Dir = filepath.Join(parent, "run")
	call := func() harness.Result {
		cmd := g.Command("call", "echo", "--timeout", "10s")
		harness.Isolate(t, cmd, 54321, uint32(os.Getegid()))
		return harness.Run(t, cmd)
	}
	noError(t, os.Chmod(parent, 0o700))
	g.Start()
	wantFailedCommand(t, call(), "chmod g+x "+parent+"\n")
	noError(t, os.Chmod(parent, 0o710))
	wantFailedCommand(t, call(), "--socket-mode 0660", "chmod g+x "+g.Dir)

	g.Stop(syscall.SIGTERM)
	g.Start("--socket-mode", "0660")
	g.Echo("echo")
	if result := call(); result.Code != 0 {
		t.Errorf("with the wider mode: %+v", result)
	}
}
