package takeover

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/seamgate/seamgate/internal/admin"
)

// describe names a binary in a message.
func describe(binary string) string {
	if binary == admin.RunningBinary {
		return "the running binary"
	}
	return binary
}

// staleBinaryWarning is empty while the file that this process was started from
// is still the one that it runs.
func staleBinaryWarning() string {
	path, err := os.Executable()
	running, runningErr := os.Stat(admin.RunningBinary)
	if err != nil || runningErr != nil {
		return ""
	}
	switch onDisk, err := os.Stat(path); {
	case err != nil:
		return fmt.Sprintf("%s is gone, so the next cold start needs another binary: install one", path)
	case !os.SameFile(running, onDisk):
		return fmt.Sprintf("%s is no longer the binary that is running: to go to the one on disk, give --binary %[1]s", path)
	}
	return ""
}

// RestoreName gives a process that was started as admin.RunningBinary the name
// that ps, pgrep and the journal know it by. The kernel has called it "exe".
func RestoreName() {
	const file = "/proc/self/comm"
	if name, err := os.ReadFile(file); err == nil && strings.TrimSpace(string(name)) == filepath.Base(admin.RunningBinary) {
		_ = os.WriteFile(file, []byte(filepath.Base(os.Args[0])), 0) // the gateway works under any name
	}
}
