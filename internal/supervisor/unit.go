package supervisor

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// CheckSuccessor says why a process must not take over a gateway: that one is a
// service of systemd, which would not follow it there. Both are PIDs, and zero for
// a process in another namespace.
func CheckSuccessor(gateway, successor int) error {
	// ProtectProc hides even a child, if its binary has file capabilities.
	if gateway == os.Getpid() && successor != 0 && isChild(successor) {
		return nil
	}
	return checkSuccessor(os.DirFS("/proc"), gateway, successor)
}

func isChild(pid int) bool {
	return unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == nil
}

func checkSuccessor(proc fs.FS, gateway, successor int) error {
	from, to := inspect(proc, gateway), inspect(proc, successor)
	if !from.supervised() || to.supervised() || to.service == from.service || to.parent == gateway {
		return nil
	}
	return fmt.Errorf("it runs as %s, and systemd would not restart or stop a process that was started outside that unit: "+
		"put any new settings in its configuration file, and run `seamgate upgrade`, with --binary for another binary", path.Base(from.service))
}

// process has zeros for what the reader may not see. A unit with ProtectProc sees
// nothing of other users' processes.
type process struct {
	parent int
	// service is its cgroup, if that is a service's.
	service string
	// notifies tells a service's own process from one that a service such as cron
	// or sshd has started for a user.
	notifies bool
}

func (p process) supervised() bool { return p.service != "" && p.notifies }

func inspect(proc fs.FS, pid int) (p process) {
	read := func(name string) string {
		text, _ := fs.ReadFile(proc, path.Join(strconv.Itoa(pid), name))
		return string(text)
	}
	if _, rest, found := strings.Cut(read("status"), "\nPPid:"); found {
		_, _ = fmt.Sscan(rest, &p.parent)
	}
	for line := range strings.Lines(read("cgroup")) {
		// systemd names its units in the unified hierarchy, or in one of its own.
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) == 3 && (fields[1] == "" || fields[1] == "name=systemd") && strings.HasSuffix(fields[2], ".service") {
			p.service = fields[2]
		}
	}
	p.notifies = slices.ContainsFunc(strings.Split(read("environ"), "\x00"), func(variable string) bool {
		return strings.HasPrefix(variable, "NOTIFY_SOCKET=")
	})
	return p
}
