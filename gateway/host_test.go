package gateway_test

import (
	"errors"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/gateway"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/keyring"
	"github.com/seamgate/seamgate/internal/rundir"
	"github.com/seamgate/seamgate/internal/testbed"
	"github.com/seamgate/seamgate/internal/testwait"
)

func hasProblem(n *testbed.Node, text string) bool {
	return slices.ContainsFunc(n.Status().HostProblems, func(p admin.HostProblem) bool { return strings.Contains(p.Problem, text) })
}

func awaitProblem(t *testing.T, n *testbed.Node, text string) {
	t.Helper()
	testwait.Until(t, "status says: "+text, func() bool { return hasProblem(n, text) })
}

func awaitReady(t *testing.T, n *testbed.Node) {
	t.Helper()
	testwait.Until(t, "the gateway is ready", func() bool {
		status, _, _ := fetch(testbed.Context(t), "tcp", n.Status().HTTP, http.MethodGet, "/readyz")
		return status == http.StatusOK && len(n.Status().HostProblems) == 0
	})
}

func wantMode(t *testing.T, path string, want fs.FileMode) {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	if got := info.Mode() &^ fs.ModeType; got != want {
		t.Errorf("%s has mode %v, want %v", path, got, want)
	}
}

// leaveStaleSocket puts a socket that nobody listens on at path.
func leaveStaleSocket(t *testing.T, path string) {
	l, err := net.Listen("unix", path+".new")
	must(t, err)
	must(t, os.Link(path+".new", path+".stale"))
	must(t, l.Close())
	must(t, os.Rename(path+".stale", path))
}

func TestTheRunDirectoryIsMadeAgainWhateverIsRemovedOfIt(t *testing.T) {
	t.Parallel()
	remove := func(paths ...func(string) string) func(*testing.T, *testbed.Node) {
		return func(t *testing.T, n *testbed.Node) {
			for _, path := range paths {
				must(t, os.Remove(path(n.Config.Dir)))
			}
		}
	}
	for name, harm := range map[string]func(*testing.T, *testbed.Node){
		"the sockets":    remove(rundir.LinkSocket, rundir.AdminSocket, rundir.TakeoverSocket),
		"the lock files": remove(rundir.LockFile, rundir.InstancesFile),
		"all of it": func(t *testing.T, n *testbed.Node) {
			must(t, os.Rename(n.Config.Dir, filepath.Join(t.TempDir(), "moved")))
		},
		"just before a takeover": func(t *testing.T, n *testbed.Node) {
			remove(rundir.LockFile, rundir.AdminSocket)(t, n)
			leaveStaleSocket(t, rundir.LinkSocket(n.Config.Dir))
			takeOver(t, n)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const dirMode = 0o750 | fs.ModeSetgid
			n := testbed.Start(t, "a", withHTTP, func(cfg *gateway.Config) {
				cfg.SocketMode = 0o660
				must(t, os.Chmod(cfg.Dir, dirMode))
			})
			dir := n.Config.Dir
			n.Serve("echo", testbed.Echo)
			harm(t, n)
			awaitReady(t, n)

			wantMode(t, dir, dirMode)
			wantMode(t, rundir.LinkSocket(dir), 0o660)
			wantMode(t, rundir.InstancesFile(dir), 0o660)
			wantMode(t, rundir.AdminSocket(dir), 0o600)
			wantAnswered(t, n.Attach(), "echo")
			if s, err := (admin.Remote{Dir: dir}).Status(testbed.Context(t)); err != nil || s.Boot != n.Status().Boot {
				t.Errorf("a command reaches boot %q: %v", s.Boot, err)
			}
			takeOver(t, n)
			wantAnswered(t, n.Attach(), "echo")
			second := n.Config
			second.Listen = "127.0.0.1:0"
			if g, err := gateway.Start(second, zap.NewNop()); err == nil {
				t.Error("a second gateway has got the directory", g.Close())
			}
		})
	}
}

func TestAGatewayThatHasLostItsDirectoryToAnotherIsUnreadyAndLeavesItAlone(t *testing.T) {
	t.Parallel()
	first, second := testbed.Start(t, "first", withHTTP), testbed.Start(t, "second")
	// The second's directory takes the place of the first's in one step.
	must(t, unix.Renameat2(unix.AT_FDCWD, first.Config.Dir, unix.AT_FDCWD, second.Config.Dir, unix.RENAME_EXCHANGE))
	wantHTTP(t, first.Status().HTTP, http.MethodGet, "/readyz", http.StatusServiceUnavailable)
	awaitProblem(t, first, "another gateway is already running in")
	if series := scrape(t, first); series["ready"] != 0 || series["host_problems"] != 1 {
		t.Errorf("the metrics say ready %v, with %v problems", series["ready"], series["host_problems"])
	}
	first.Stop()
	if s, err := (admin.Remote{Dir: first.Config.Dir}).Status(testbed.Context(t)); err != nil || s.Node != "second" {
		t.Errorf("node %q answers in the directory: %v", s.Node, err)
	}
	// Its directory is free now.
	testwait.Until(t, "the second has its own path again", func() bool {
		s, _ := admin.Remote{Dir: second.Config.Dir}.Status(testbed.Context(t))
		return s.Node == "second"
	})
}

func TestADeathIsStillProvedWhenTheLockFileHasBeenMadeAgain(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a", patient)
	caller, service := lockedClient(t, n), serving(lockedClient(t, n), "kv")
	caller.connect(service, "kv")
	before := n.LockFileID()
	must(t, os.Remove(rundir.InstancesFile(n.Config.Dir)))
	testwait.Until(t, "the gateway uses a new file", func() bool { return n.LockFileID() != before })
	service.lock.Close()
	service.detach()
	caller.wantNotice("gone")
}

func TestTheSocketOfAForwardIsMadeAgainOrItsLossIsReported(t *testing.T) {
	t.Parallel()
	backend, dir := listen(t), filepath.Join(harness.Dir(t), "sockets")
	path := filepath.Join(dir, "db.sock")
	must(t, os.Mkdir(dir, 0o700))
	n := testbed.Start(t, "a", withHTTP, exposing(backend), func(cfg *gateway.Config) {
		cfg.Forward = []gateway.Forward{{Address: gateway.Address{Network: "unix", Address: path}, Target: ident.Target{Service: "db"}}}
	})
	connect := func() (front, back net.Conn) {
		t.Helper()
		conn, err := net.Dial("unix", path)
		front = keep(t, conn, err)
		conn, err = backend.Accept()
		back = keep(t, conn, err)
		wantPassed(t, front, back)
		return front, back
	}
	front, back := connect()

	must(t, os.Rename(dir, dir+".old"))
	awaitProblem(t, n, "make its directory")
	if body := wantHTTP(t, n.Status().HTTP, http.MethodGet, "/readyz", http.StatusServiceUnavailable); !strings.Contains(body, path) {
		t.Errorf("/readyz says %q", body)
	}
	foreign, err := net.Listen("unix", filepath.Join(dir+".old", "foreign"))
	must(t, err)
	defer foreign.Close()
	must(t, errors.Join(os.Rename(foreign.Addr().String(), filepath.Join(dir+".old", "db.sock")), os.Rename(dir+".old", dir)))
	awaitProblem(t, n, "another process listens on")
	must(t, foreign.Close())
	awaitReady(t, n)
	connect()

	leaveStaleSocket(t, path)
	takeOver(t, n)
	connect()
	wantPassed(t, back, front)
	if f := n.Status().Forwards; len(f) != 1 || f[0].Connections != 3 {
		t.Errorf("the forwards are %+v, want one with three connections", f)
	}
}

func TestTheRunDirectoryFollowsAWiderSocketModeUnlessItMayBeClosedOnPurpose(t *testing.T) {
	t.Parallel()
	restart := func(_ *testing.T, n *testbed.Node) { n.Restart() }
	for name, test := range map[string]struct {
		dir, from, to, want fs.FileMode
		replace             func(*testing.T, *testbed.Node)
		foreign             bool
		warning             string
	}{
		"by a restart":            {dir: 0o700, from: 0o600, to: 0o660, want: 0o710, replace: restart},
		"by a takeover":           {dir: 0o710, from: 0o660, to: 0o666, want: 0o711, replace: takeOver},
		"the operator's mode":     {dir: 0o750, from: 0o660, to: 0o666, want: 0o750, replace: restart},
		"guarding an open socket": {dir: 0o700, from: 0o666, to: 0o666, want: 0o700, replace: restart, warning: "chmod go+x"},
		"with other files":        {dir: 0o700, from: 0o600, to: 0o660, want: 0o700, replace: takeOver, foreign: true, warning: "chmod g+x"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := testbed.Start(t, "a", func(cfg *gateway.Config) {
				cfg.SocketMode = test.from
				must(t, os.Chmod(cfg.Dir, test.dir))
			})
			if test.foreign {
				must(t, os.WriteFile(filepath.Join(n.Config.Dir, "secret"), nil, 0o644))
			}
			n.Config.SocketMode = test.to
			test.replace(t, n)
			wantMode(t, n.Config.Dir, test.want)
			wantMode(t, rundir.LinkSocket(n.Config.Dir), test.to)
			wantMode(t, rundir.InstancesFile(n.Config.Dir), test.to)
			if test.warning != "" {
				awaitProblem(t, n, test.warning+" "+n.Config.Dir)
			}
		})
	}
}

func TestAKeyFileThatChangesIsReportedUntilTheReload(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a", keyed(t))
	must(t, os.WriteFile(n.Config.KeyFile, []byte(keyring.Generate()), 0o600))
	awaitProblem(t, n, "run `seamgate reload`")
	reconfigure(t, n, func(*gateway.Config) {})
	if problems := n.Status().HostProblems; len(problems) > 0 {
		t.Errorf("after the reload: %+v", problems)
	}
}

// A FIFO with no writer stands for a file on a mount that hangs.
func TestAKeyFileThatHangsAtAReloadHoldsUpNoTakeover(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a", keyed(t))
	key, err := os.ReadFile(n.Config.KeyFile)
	must(t, err)
	old, cfg := n.Gateway, n.Config
	cfg.KeyFile = filepath.Join(t.TempDir(), "fifo")
	must(t, syscall.Mkfifo(cfg.KeyFile, 0o600))
	outcome := make(chan error, 1)
	go func() {
		_, err := old.ReconfigureAll(cfg)
		outcome <- err
	}()
	// The first reading, which validates, is answered. The next finds another FIFO.
	first, err := os.OpenFile(cfg.KeyFile, os.O_WRONLY, 0)
	must(t, err)
	must(t, errors.Join(os.Remove(cfg.KeyFile), syscall.Mkfifo(cfg.KeyFile, 0o600)))
	_, err = first.Write(key)
	must(t, errors.Join(err, first.Close()))
	second, err := os.OpenFile(cfg.KeyFile, os.O_WRONLY, 0)
	must(t, err)
	defer second.Close()

	takeOver(t, n)
	if err := testbed.Receive(t, outcome); err == nil || !strings.Contains(err.Error(), "the key file does not answer") {
		t.Errorf("the reload ended with %v", err)
	}
}
