package shm_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/fabric/shm"
)

// It is not parallel, since the umask is the whole process's.
func TestASocketIsMadePrivateWhateverTheUmask(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s")
	defer syscall.Umask(syscall.Umask(0))
	listener, err := shm.Listen(path)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v and %v, want mode 0600", info, err)
	}
}
