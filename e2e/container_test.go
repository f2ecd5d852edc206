package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/rundir"
)

// containerScript builds a root of its own, with the system's programs, the
// binary, one shared directory and a /dev/shm of one page, and enters it as a user.
const containerScript = `
root=$1 binary=$2 shared=$3 user=$4; shift 4
mount -t tmpfs -o mode=755 tmpfs "$root"
cd "$root"
mkdir -p proc dev/shm run/seamgate
for dir in usr bin lib lib64; do
	if [ -d /$dir ]; then mkdir $dir; mount --bind -o ro /$dir $dir; fi
done
touch seamgate dev/null
mount --bind -o ro "$binary" seamgate
mount --bind /dev/null dev/null
mount --bind "$shared" run/seamgate
mount -t tmpfs -o size=4k tmpfs dev/shm
mount -t proc proc proc
GORACE=halt_on_error=1 exec chroot . setpriv --reuid "$user" --regid "$user" --clear-groups --pdeathsig keep --no-new-privs /seamgate "$@"
`

const ordinaryUser = 54321

// inContainer prepares seamgate to run as ordinaryUser in new PID, IPC and mount
// namespaces, with shared at /run/seamgate. Only a gateway or a keeper gets the network.
func inContainer(t *testing.T, shared string, args ...string) *exec.Cmd {
	t.Helper()
	return inContainerOf(t, harness.Today(t), shared, args...)
}

func inContainerOf(t *testing.T, image harness.Build, shared string, args ...string) *exec.Cmd {
	t.Helper()
	flags := []string{"--pid", "--ipc", "--mount", "--kill-child"}
	if args[0] != "run" && args[0] != "keep" {
		flags = append(flags, "--net")
	}
	script := []string{"sh", "-ec", containerScript, "sh", harness.Dir(t), image.Seamgate(t), shared, strconv.Itoa(ordinaryUser)}
	return exec.Command("unshare", slices.Concat(flags, script, args)...)
}

func requireContainers(t *testing.T) {
	t.Helper()
	harness.RequireRoot(t, "make namespaces")
	harness.Require(t, "mount", "chroot", "setpriv", "unshare")
	if result := harness.Run(t, exec.Command("unshare", "--pid", "--ipc", "--net", "--fork", "--mount-proc", "true")); result.Code != 0 {
		harness.Lacking(t, "namespaces cannot be made here: "+result.Stderr)
	}
}

// wantApart proves that the processes are what the test says they are.
func wantApart(t *testing.T, processes ...*harness.Process) {
	t.Helper()
	seen := map[string]bool{}
	pids := []int{os.Getpid()}
	for _, p := range processes {
		pid := onlyChild(t, p.PID())
		pids = append(pids, pid)
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		noError(t, err)
		noError(t, harness.Mentions(string(status), fmt.Sprintf("Uid:\t%d\t%[1]d", ordinaryUser), "CapEff:\t0000000000000000"))
		mounts, err := os.ReadFile(fmt.Sprintf("/proc/%d/mounts", pid))
		noError(t, err)
		noError(t, harness.Mentions(string(mounts), "/dev/shm tmpfs", "size=4k"))
	}
	for _, pid := range pids {
		for _, kind := range []string{"pid", "ipc", "mnt"} {
			namespace, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/%s", pid, kind))
			noError(t, err)
			if seen[namespace] {
				t.Fatalf("two processes share %s", namespace)
			}
			seen[namespace] = true
		}
	}
}

func TestShmJoinsContainersThatShareOnlyTheRunDirectory(t *testing.T) {
	t.Parallel()
	requireContainers(t)
	shared, cluster := harness.Dir(t), harness.NewCluster(t)
	noError(t, os.Chown(shared, ordinaryUser, ordinaryUser))
	a, b := cluster.Add("a"), cluster.Add("b")
	for _, g := range cluster.Gateways {
		g.Dir = filepath.Join(shared, g.Node)
		g.Process = harness.Start(t, "gateway-"+g.Node, inContainer(t, shared, "run", "--dir", "/run/seamgate/"+g.Node,
			"--name", g.Node, "--cluster", g.Cluster, "--listen", g.Listen, "--join", a.Listen, "--transports", "shm"))
		g.WaitStatus("the gateway to start", func(admin.Status) error { return nil })
	}
	cluster.WaitMembers()
	// The service and the caller see their own gateway's directory, and at another path.
	service := harness.Start(t, "echo", inContainer(t, b.Dir, "serve", "echo", "--echo", "--dir", "/run/seamgate"))
	b.WaitService("echo")
	wantApart(t, a.Process, b.Process, service)

	request := noise(1, 4<<20)
	call := inContainer(t, a.Dir, "call", "echo@b", "--dir", "/run/seamgate")
	call.Stdin = bytes.NewReader(request)
	wantSameBytes(t, "the reply", []byte(harness.Output(t, call)), request)
	if links := a.Status().Links; len(links) != 1 || links[0].Transport != "shm" {
		t.Errorf("the links are %+v, want one over shm", links)
	}

	// A death is seen though the gateway cannot name the process.
	service.Stop(syscall.SIGKILL)
	b.WaitLog("services have detached", "echo")
}

func TestAnotherUserMayAttachOnlyByTheSocketModeAndNeverAdminister(t *testing.T) {
	t.Parallel()
	requireContainers(t)
	cluster := harness.NewCluster(t)
	private, open := cluster.Start("private"), cluster.Start("open", "--socket-mode", "0666")
	asOther := func(g *harness.Gateway, args ...string) harness.Result {
		g.Echo("echo-" + args[0])
		cmd := inContainer(t, g.Dir, append(args, "--dir", "/run/seamgate")...)
		cmd.Stdin = strings.NewReader("hello")
		return harness.Run(t, cmd)
	}
	for path, want := range map[string]os.FileMode{
		private.Dir: 0o700, rundir.LinkSocket(private.Dir): 0o600, rundir.AdminSocket(private.Dir): 0o600,
		open.Dir: 0o711, rundir.LinkSocket(open.Dir): 0o666, rundir.AdminSocket(open.Dir): 0o600,
	} {
		info, err := os.Stat(path)
		noError(t, err)
		if got := info.Mode().Perm(); got != want {
			t.Errorf("%s has mode %04o, want %04o", path, got, want)
		}
	}
	if result := asOther(private, "call", "echo-call"); result.Code != 1 || !strings.Contains(result.Stderr, "permission") {
		t.Errorf("a call through a private directory gave %+v", result)
	}
	if result := asOther(open, "call", "echo-call"); result.Stdout != "hello" {
		t.Errorf("a call through an open socket gave %+v", result)
	}

	// As after a careless chmod -R.
	noError(t, os.Chmod(rundir.AdminSocket(open.Dir), 0o666))
	if result := asOther(open, "reload"); result.Code != 1 || !strings.Contains(result.Stderr, "user 54321 may not administer") {
		t.Errorf("another user's reload gave %+v", result)
	}
	open.WaitLog("the admin socket refused a caller", "54321")
	if strings.Contains(open.Log(), "reloaded") {
		t.Error("the gateway reloaded all the same")
	}
}
