package routes

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
)

func TestLong_AsManyIdleConnectionsFitTheDefaultMemoryAsTheManualSays(t *testing.T) {
	const want, written = 5784, "5,784"
	var files syscall.Rlimit
	noError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files))
	if files.Cur < 2*want+1000 {
		harness.Lacking(t, fmt.Sprintf("this needs %d descriptors: raise `ulimit -Hn`", 2*want+1000))
	}
	page, err := os.ReadFile(filepath.Join(harness.Root(t), "docs", "limits.md"))
	noError(t, err)
	noError(t, harness.Mentions(string(page), written))

	cluster, front := keyedCluster(t), filepath.Join(harness.Dir(t), "front")
	cluster.Start("b", "--expose", "s="+serve(t, "s"))
	a := cluster.Start("a", "--forward", "unix:"+front+"=s@b")
	cluster.WaitMembers()
	for open := range want {
		s, err := greet(new(net.Dialer).DialContext(t.Context(), "unix", front))
		if err != nil {
			t.Fatalf("only %d connections fit: %v; %s", open, err, a.Status().Forwards[0].LastError)
		}
		defer s.Close()
	}
}
