package supervisor

import (
	"os"
	"runtime/debug"

	"golang.org/x/sys/unix"
)

// AbortOnCrash makes a panic, a fatal error, SIGQUIT and the like end the process
// with SIGABRT. Go would exit with status 2, which stands for a mistake in the
// configuration, and so tells a supervisor not to restart.
//
// No core is dumped unless GOTRACEBACK=crash asks for one: it would hold the cluster
// key and users' data, and keep the ports bound while it is written.
func AbortOnCrash() {
	if os.Getenv("GOTRACEBACK") == "crash" {
		return
	}
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_CORE, &limit) == nil {
		// The kernel pipes a core to a handler at any limit but 1.
		limit.Cur = min(1, limit.Max)
		_ = unix.Setrlimit(unix.RLIMIT_CORE, &limit) // it is within the hard limit
	}
	debug.SetTraceback("crash")
}
