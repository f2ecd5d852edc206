//go:build rc && cgo && linux

package rc

import (
	"math"

	"golang.org/x/sys/unix"
)

const noMemlockLimit = math.MaxInt64

// memlockLimit returns RLIMIT_MEMLOCK.
func memlockLimit() int64 {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) != nil {
		return noMemlockLimit
	}
	return int64(min(limit.Cur, noMemlockLimit))
}

// pinnableBytes returns how much memory this process may register.
func pinnableBytes() int64 {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if unix.Capget(&header, &sets[0]) == nil && sets[0].Effective&(1<<unix.CAP_IPC_LOCK) != 0 {
		return noMemlockLimit
	}
	return memlockLimit()
}
