package rundir

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// Bound reports whether path is the file of a stream socket that some process
// has open. That process sees no connection. If in doubt, it says yes.
func Bound(path string) bool {
	file, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ENOTDIR)
	}
	defer unix.Close(file)
	probe, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return true
	}
	defer unix.Close(probe)
	// Linux looks for the socket before it compares types, so a live one gives
	// EPROTOTYPE. The way through /proc fits any path into a socket address.
	return !errors.Is(unix.Connect(probe, &unix.SockaddrUnix{Name: fmt.Sprintf("/proc/self/fd/%d", file)}), unix.ECONNREFUSED)
}

// WhyDenied says what keeps the calling user from the link socket at path, and the remedy.
func WhyDenied(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	// The deepest file that can be seen is the one in the way.
	var info unix.Stat_t
	obstacle := path
	for unix.Stat(obstacle, &info) != nil && obstacle != filepath.Dir(obstacle) {
		obstacle = filepath.Dir(obstacle)
	}
	groups, _ := os.Getgroups() // without them, the remedy is for other users
	member := slices.Contains(append(groups, os.Getegid()), int(info.Gid))
	state := fmt.Sprintf("%s has mode %04o and group %d", obstacle, info.Mode&0o777, info.Gid)
	switch {
	case obstacle == path && member:
		return state + ": run as the gateway's user, or give the gateway --socket-mode 0660"
	case obstacle == path:
		return state + ": run as the gateway's user, or join that group and give the gateway --socket-mode 0660"
	case member:
		return fmt.Sprintf("the directory %s: run as the gateway's user, or give the gateway --socket-mode 0660 and chmod g+x %s", state, obstacle)
	}
	return fmt.Sprintf("the directory %s: run as the gateway's user, or join that group, give the gateway --socket-mode 0660 and chmod g+x %s", state, obstacle)
}

// Locked reports whether a gateway holds the lock of dir. It asks /proc/locks, since
// trying the lock could turn away a gateway that starts at that moment.
func Locked(dir string) bool {
	var info unix.Stat_t
	locks, err := os.ReadFile("/proc/locks")
	if err != nil || unix.Lstat(LockFile(dir), &info) != nil {
		return false
	}
	return bytes.Contains(locks, fmt.Appendf(nil, " %02x:%02x:%d ", unix.Major(info.Dev), unix.Minor(info.Dev), info.Ino))
}
