package harness

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
)

// Isolate has cmd run as in a container: as another user, and as process 1 of a
// PID namespace of its own. The user's own group has its number. It calls Lacking
// if that cannot be done.
func Isolate(t testing.TB, cmd *exec.Cmd, user uint32, groups ...uint32) {
	t.Helper()
	RequireRoot(t, "run a process as another user")
	trial := exec.Command("true")
	trial.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID}
	if err := trial.Run(); err != nil {
		Lacking(t, "making a PID namespace needs CAP_SYS_ADMIN: "+err.Error())
	}
	// The race detector writes its reports there.
	must(t, os.Chmod(scopeOf(t).logDir(), 0o777|os.ModeSticky))
	cmd.Dir = "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWPID,
		Credential: &syscall.Credential{Uid: user, Gid: user, Groups: groups},
		// It cannot join the janitor's process group, which has no number in there.
		Pdeathsig: syscall.SIGKILL,
	}
}
