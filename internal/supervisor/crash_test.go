package supervisor

import (
	"os"
	"os/exec"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const crashVariable = "SUPERVISOR_TEST_CRASH"

func raise(signal syscall.Signal) func() {
	return func() {
		_ = syscall.Kill(os.Getpid(), signal)
		<-time.After(time.Minute)
	}
}

func overflow() { overflow() } //nolint:staticcheck // it is meant to have no end

// crashes are named by what Go prints.
var crashes = map[string]func(){
	"panic: broken":      func() { panic("broken") },
	"unlock of unlocked": func() { new(sync.Mutex).Unlock() },
	"stack overflow":     func() { debug.SetMaxStack(1 << 16); overflow() },
	"SIGQUIT":            raise(syscall.SIGQUIT),
	"SIGSEGV":            raise(syscall.SIGSEGV),
}

func TestMain(m *testing.M) {
	if crash := crashes[os.Getenv(crashVariable)]; crash != nil {
		AbortOnCrash()
		crash()
	}
	m.Run()
}

func TestEveryKindOfCrashEndsWithSIGABRTAndATraceButNoCore(t *testing.T) {
	t.Parallel()
	for name := range crashes {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", `ulimit -Sc "$(ulimit -Hc)"; exec "$0"`, os.Args[0])
		cmd.Dir, cmd.Env = t.TempDir(), []string{crashVariable + "=" + name}
		out, err := cmd.CombinedOutput()
		if cmd.ProcessState == nil {
			t.Fatal(err)
		}
		status := cmd.ProcessState.Sys().(syscall.WaitStatus)
		if status.Signal() != syscall.SIGABRT || status.CoreDump() || !strings.Contains(string(out), name) || !strings.Contains(string(out), "goroutine ") {
			t.Errorf("%s ends with %v:\n%.500s", name, err, out)
		}
	}
}
