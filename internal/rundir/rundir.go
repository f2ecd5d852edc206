// Package rundir names the files in a gateway's run directory. Libraries and
// commands of other releases look for them, so the names never change. It also
// tells who uses those files, and who may. It imports no other package of this module.
package rundir

import (
	"os"
	"path/filepath"
	"strconv"
)

// Default returns the run directory of a gateway that the calling user starts.
func Default() string { return defaultFor(os.Geteuid(), os.Getenv("XDG_RUNTIME_DIR")) }

func defaultFor(uid int, runtimeDir string) string {
	switch {
	case uid == 0:
		return System
	case filepath.IsAbs(runtimeDir):
		return filepath.Join(runtimeDir, "seamgate")
	default:
		// Not TMPDIR: a gateway and its services must agree whatever their environments.
		return "/tmp/seamgate-" + strconv.Itoa(uid)
	}
}

// LinkSocket is where services, and gateways on the same host, connect.
func LinkSocket(dir string) string { return filepath.Join(dir, "link.sock") }

// AdminSocket is where the gateway answers commands such as status.
func AdminSocket(dir string) string { return filepath.Join(dir, "admin.sock") }

// TakeoverSocket is where the gateway waits for the process that is to replace it.
func TakeoverSocket(dir string) string { return filepath.Join(dir, "takeover.sock") }

// LockFile is locked by the gateway for as long as it runs.
func LockFile(dir string) string { return filepath.Join(dir, "gateway.lock") }

// InstancesFile is where library instances hold the locks that show that they
// live, and which names they have.
func InstancesFile(dir string) string { return filepath.Join(dir, "instances.lock") }

// KeeperSocket is where the keeper waits for a gateway.
func KeeperSocket(dir string) string { return filepath.Join(dir, "keeper.sock") }

// KeeperLock is locked by the keeper for as long as it runs.
func KeeperLock(dir string) string { return filepath.Join(dir, "keeper.lock") }
