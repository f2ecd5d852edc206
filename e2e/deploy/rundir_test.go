package deploy

import (
	"fmt"
	"os/exec"
	"strconv"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
)

// privateRun is a mount namespace with an empty /run, so that the host's own
// /run/seamgate is never seen.
type privateRun struct {
	t             *testing.T
	pid           int
	bin, sessions string
}

func newPrivateRun(t *testing.T) *privateRun {
	harness.RequireRoot(t, "mount a /run and change user")
	harness.Require(t, "unshare", "nsenter", "setpriv", "install")
	r := &privateRun{t: t, bin: publicDir(t), sessions: publicDir(t)}
	harness.Output(t, exec.Command("install", harness.Today(t).WithoutRace().Seamgate(t), r.bin+"/seamgate"))
	holder := harness.Start(t, "namespace", exec.Command("unshare", "--mount", "sh", "-ec", fmt.Sprintf(
		"mount -t tmpfs none /run; install -d -m 750 -o %d -g %[1]d /run/seamgate; echo $((6*7)) mounted; exec sleep infinity", nobody)))
	holder.WaitLog("42 mounted")
	r.pid = holder.PID()
	return r
}

// as prepares a script of a user whose own default directory is inside the test's.
func (r *privateRun) as(user int, script string) *exec.Cmd {
	id := strconv.Itoa(user)
	return exec.Command("nsenter", "--mount", "--target", strconv.Itoa(r.pid), "setpriv", "--reuid", id, "--regid", id, "--clear-groups",
		"env", "-i", "PATH="+r.bin, "XDG_RUNTIME_DIR="+r.sessions+"/"+id, "/bin/sh", "-ec", script)
}

func TestThePackagesUserFindsItsGatewayWithNoDirectoryNamed(t *testing.T) {
	t.Parallel()
	const stranger = 4242
	r, listen := newPrivateRun(t), harness.Address(t)
	wantNode := func(want string) {
		t.Helper()
		harness.Eventually(t, "status to find node "+want, func() error {
			return harness.Mentions(harness.Run(t, r.as(nobody, "seamgate status")).Stdout, want+" in cluster")
		})
	}

	// These two begin before the gateway does, as they may at a boot.
	waiting := harness.Start(t, "wait", r.as(nobody, "exec seamgate wait --services echo"))
	harness.Start(t, "serve", r.as(nobody, "exec seamgate serve echo --echo"))
	harness.Start(t, "packaged", r.as(nobody, "exec seamgate run --name packaged --dir /run/seamgate --listen "+listen))
	if state := waiting.Wait(); !state.Success() {
		t.Fatalf("wait ended with %v", state)
	}
	wantNode("packaged")
	noError(t, harness.Mentions(harness.Output(t, r.as(nobody, "echo hello | seamgate call echo")), "hello"))
	noError(t, harness.Mentions(harness.Output(t, r.as(nobody, "seamgate doctor --listen "+listen)), "runs in /run/seamgate", "holds the port"))

	t.Log("another user is told where to look, and not to stop it")
	wantFailure(t, harness.Run(t, r.as(stranger, "seamgate status")), 1, "no gateway runs in "+r.sessions, "/run/seamgate")
	noError(t, harness.Mentions(harness.Run(t, r.as(stranger, "seamgate doctor --listen "+listen)).Stdout, "the gateway of /run/seamgate may hold it"))

	t.Log("a gateway in the user's own directory comes first, for as long as it runs")
	own := harness.Start(t, "own", r.as(nobody, "exec seamgate run --name own --listen 127.0.0.1:0"))
	wantNode("own")
	own.Stop(syscall.SIGKILL)
	wantNode("packaged")
}
