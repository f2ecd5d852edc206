package gateway_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/gateway"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/keyring"
	"github.com/seamgate/seamgate/internal/testbed"
	"github.com/seamgate/seamgate/internal/testwait"
)

func takeOver(t *testing.T, n *testbed.Node) {
	t.Helper()
	next, err := gateway.Takeover(testbed.Context(t), n.Config, zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	old := n.Gateway
	n.Gateway = next
	testbed.Receive(t, old.Done())
	if s := old.Successor(); s == nil || s.Err != nil {
		t.Fatalf("the old gateway's successor is %+v", s)
	}
}

func TestServicesAndCallersCarryOnAcrossTakeovers(t *testing.T) {
	a, b := testbed.Pair(t)
	b.Serve("echo", testbed.Echo)
	caller := a.Attach()
	for _, n := range []*testbed.Node{b, a, b} {
		n.Config.Join = nil
		takeOver(t, n)
		if reply, err := caller.Call(testbed.Context(t), "echo@b", []byte("hello")); err != nil || string(reply) != "hello" {
			t.Fatalf("after the takeover of %s: %q, %v", n.Config.Name, reply, err)
		}
	}
}

func TestSuccessorKnowsTheMembersAtOnceAndSeesThemLeave(t *testing.T) {
	a, b := testbed.Pair(t)
	b.Config.Join = nil
	takeOver(t, b)
	if got := b.Member("a"); got.State != admin.Alive || got.Boot != a.Status().Boot {
		t.Fatalf("the successor has %+v", got)
	}
	testwait.Until(t, "a knows the new boot", func() bool { return a.Member("b").Boot == b.Status().Boot })
	a.Stop()
	testwait.Until(t, "a is gone", func() bool { return b.Member("a").State != admin.Alive })

	b.Config.PeerReleases = ">= 9"
	takeOver(t, b) // a member that is gone is no obstacle
	if got := b.Member("a"); got.Node != "a" || got.State == admin.Alive {
		t.Errorf("the successor has %+v", got)
	}
}

func TestPreflightNamesAServiceThatWouldBeCutOff(t *testing.T) {
	n := testbed.Start(t, "a")
	cfg := n.Config
	cfg.LocalWire.Min = cfg.LocalWire.Max
	if err := gateway.Preflight(testbed.Context(t), cfg); err != nil {
		t.Fatal(err)
	}
	if err := n.Attach(client.WithWire("1")).Handle("blocks", testbed.Echo); err != nil {
		t.Fatal(err)
	}
	err := gateway.Preflight(testbed.Context(t), cfg)
	if err == nil || !strings.Contains(err.Error(), "service blocks") || !strings.Contains(err.Error(), "--local-wire") {
		t.Fatalf("got %v, want the service and the remedy", err)
	}
}

func TestPreflightJudgesTheKeysOfAMemberWhoseGossipOmitsThem(t *testing.T) {
	keyFile := func(keys int) string {
		path, lines := filepath.Join(t.TempDir(), "keys"), ""
		for range keys {
			lines += keyring.Generate() + "\n"
		}
		if err := os.WriteFile(path, []byte(lines), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	shared := keyFile(8)
	a, _ := testbed.Pair(t, func(cfg *gateway.Config) {
		cfg.KeyFile, cfg.PeerReleases = shared, strings.Repeat("!= 9.9.9, ", 33)+"!= 9.9.9"
	})
	if keys := a.Member("b").Keys; len(keys) > 0 {
		t.Fatalf("gossip had room for %v", keys)
	}
	cfg := a.Config
	if err := gateway.Preflight(testbed.Context(t), cfg); err != nil {
		t.Fatal(err)
	}
	cfg.KeyFile = keyFile(1)
	if err := gateway.Preflight(testbed.Context(t), cfg); err == nil || !strings.Contains(err.Error(), "--key-file") {
		t.Fatalf("got %v with another key", err)
	}
}
