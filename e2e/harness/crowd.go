package harness

import (
	"syscall"
	"testing"
)

// MostConnections returns want, or as many forwarded connections as the limit on
// descriptors leaves a gateway with one forward, if that is fewer.
func MostConnections(t testing.TB, want int) int {
	t.Helper()
	const setAside = 4500 // at most; see docs/limits.md
	var files syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files))
	most := int(min(files.Cur, 1<<30)) - setAside
	if most < want/2 {
		Lacking(t, "this needs more descriptors: raise `ulimit -Hn` to 25000")
	}
	return min(most, want)
}
