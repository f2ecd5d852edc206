package rundir

import (
	"errors"
	"net"
	"os"
	"syscall"
)

// System is the run directory of root, and of the packaged gateway.
const System = "/run/seamgate"

// Find returns where the calling user looks for a gateway when no directory is
// named. That is Default, except for the owner of System while it has no gateway
// of its own. The answer can change as gateways start, so whoever waits asks again.
//
// Other users are never led to System, though they may have access to it: one who
// had just started a gateway of their own would reach the host's in its place.
func Find() string {
	own := Default()
	if own == System || !ownedByCaller(System) || answers(own) {
		return own
	}
	if _, err := os.Stat(own); err == nil && !answers(System) {
		return own
	}
	return System
}

// SystemIsElsewhere reports whether the host has a System that is not dir, and so
// may have the gateway that was not found in dir.
func SystemIsElsewhere(dir string) bool {
	_, err := os.Stat(System)
	return err == nil && dir != System
}

func ownedByCaller(dir string) bool {
	var info syscall.Stat_t
	return syscall.Stat(dir, &info) == nil && int(info.Uid) == os.Geteuid()
}

// answers is false for the socket that a killed gateway has left. It never waits:
// connecting to a Unix socket whose backlog is full fails at once.
func answers(dir string) bool {
	if _, err := os.Stat(AdminSocket(dir)); err != nil {
		return false
	}
	conn, err := net.Dial("unix", AdminSocket(dir))
	if err == nil {
		_ = conn.Close()
	}
	return !errors.Is(err, syscall.ECONNREFUSED)
}
