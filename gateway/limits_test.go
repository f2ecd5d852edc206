package gateway_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/gateway"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/testbed"
	"github.com/seamgate/seamgate/internal/testwait"
)

func TestAChannelPastTheLimitIsRefusedByName(t *testing.T) {
	t.Parallel()
	a, b := testbed.Pair(t)
	a.Config.MemoryBytes = 4 << 20
	a.Restart()
	testwait.Until(t, "a knows b", func() bool { return a.Member("b").State == admin.Alive })
	if _, err := b.Attach().Listen("sink"); err != nil {
		t.Fatal(err)
	}
	c := a.Attach()
	for open := 0; open <= 512; open++ {
		_, err := c.Dial(testbed.Context(t), "sink@b")
		if err != nil && open == 512 && strings.Contains(err.Error(), "limit of 512 channels") {
			return
		} else if err != nil {
			t.Fatalf("with %d channels open: %v", open, err)
		}
	}
	t.Fatal("no channel was refused")
}

func TestAServicePastTheLimitIsRefusedByName(t *testing.T) {
	t.Parallel()
	c := testbed.Start(t, "a", func(cfg *gateway.Config) {
		for i := range 4095 {
			cfg.Expose = append(cfg.Expose, gateway.Expose{Service: fmt.Sprint("s", i), Address: gateway.Address{Network: "unix", Address: filepath.Join(cfg.Dir, "none")}})
		}
	}).Serve("last", testbed.Echo)
	if err := c.Handle("one-more", testbed.Echo); err == nil || !strings.Contains(err.Error(), "limit of 4096 services") {
		t.Errorf("got %v", err)
	}
}

func TestAnAdminRequestPastTheLimitIsRefusedByName(t *testing.T) {
	t.Parallel()
	a := testbed.Start(t, "a")
	remote := admin.Remote{Dir: a.Config.Dir}
	outcomes := make(chan error, 128)
	var waiting []gateway.ReloadRequest
	for range cap(outcomes) {
		go func() {
			_, err := remote.Reload(testbed.Context(t))
			outcomes <- err
		}()
		waiting = append(waiting, testbed.Receive(t, a.ReloadRequests()))
	}
	if _, err := remote.Status(testbed.Context(t)); err == nil || !strings.Contains(err.Error(), "limit of 128 admin connections") {
		t.Errorf("got %v", err)
	}
	for _, answer := range waiting {
		answer(admin.Reload{}, nil)
		if err := testbed.Receive(t, outcomes); err != nil {
			t.Fatalf("a request under way was ended: %v", err)
		}
	}
}

func TestARunDirectoryThatOthersControlIsRefusedOrWarnedOf(t *testing.T) {
	t.Parallel()
	a := testbed.Start(t, "a", func(cfg *gateway.Config) {
		if err := os.Chmod(cfg.Dir, 0o777); err != nil {
			t.Fatal(err)
		}
	})
	if a.Logs.FilterMessageSnippet("every user can replace the sockets").Len() != 1 {
		t.Error("an open directory drew no warning")
	}

	harness.RequireRoot(t, "give a file to another user")
	cfg, theirs := a.Config, t.TempDir()
	link := filepath.Join(t.TempDir(), "link")
	if err := errors.Join(os.Chown(theirs, 54321, -1), os.Symlink(t.TempDir(), link), os.Lchown(link, 54321, -1)); err != nil {
		t.Fatal(err)
	}
	for _, cfg.Dir = range []string{theirs, link} {
		if _, err := gateway.Start(cfg, zap.NewNop()); err == nil || !strings.Contains(err.Error(), "belongs to user 54321") {
			t.Errorf("in %s: %v", cfg.Dir, err)
		}
	}
}
