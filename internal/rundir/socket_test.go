package rundir

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyTheFileOfAnOpenSocketIsBound(t *testing.T) {
	t.Chdir(t.TempDir())
	l, err := net.Listen("unix", "socket")
	if err != nil {
		t.Fatal(err)
	}
	long, _ := filepath.Abs(strings.Repeat("x", 200))
	if err := os.Rename("socket", long); err != nil {
		t.Fatal(err)
	}
	if !Bound(long) || Bound("socket") || Bound(".") {
		t.Errorf("the socket %v, a missing file %v, a directory %v", Bound(long), Bound("socket"), Bound("."))
	}
	if _ = l.Close(); Bound(long) {
		t.Error("a stale file is bound")
	}
}
