package gateway_test

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/gateway"
	"github.com/seamgate/seamgate/internal/keyring"
	"github.com/seamgate/seamgate/internal/testbed"
	"github.com/seamgate/seamgate/internal/testwait"
)

func reconfigure(t *testing.T, n *testbed.Node, change func(*gateway.Config)) {
	t.Helper()
	change(&n.Config)
	if _, err := n.Reconfigure(n.Config); err != nil {
		t.Fatal(err)
	}
}

func limiting(service string, nodes ...string) func(*gateway.Config) {
	return func(cfg *gateway.Config) { cfg.Allow = []gateway.Allow{{Service: service, Nodes: nodes}} }
}

func wantAnswered(t *testing.T, c *client.Client, target string) {
	t.Helper()
	if reply, err := c.Call(testbed.Context(t), target, []byte("hello")); err != nil || string(reply) != "hello" {
		t.Fatalf("a call to %s gave %q and %v", target, reply, err)
	}
}

func wantTurnedDown(t *testing.T, c *client.Client, target, reason string) {
	t.Helper()
	ctx := testbed.Context(t)
	if _, err := c.Call(ctx, target, nil); !errors.Is(err, client.ErrNotDelivered) || !strings.Contains(err.Error(), reason) || ctx.Err() != nil {
		t.Fatalf("a call to %s gave %v, want ErrNotDelivered for %q", target, err, reason)
	}
}

func TestALimitedServiceIsReachedOnlyFromItsOwnNodeAndThoseNamed(t *testing.T) {
	t.Parallel()
	// A caller that waited for the resume window to end would outlast the test.
	patient := func(cfg *gateway.Config) { cfg.ResumeWindow = time.Hour }
	a, b := testbed.Pair(t, limiting("vault", "b"), patient)
	c := testbed.Start(t, "c", testbed.Join(a), patient)
	testwait.Until(t, "c knows a", func() bool { return c.Member("a").Node != "" })
	a.Serve("vault", testbed.Echo)
	a.Serve("open", testbed.Echo)
	fromB, fromC := b.Attach(), c.Attach()

	wantAnswered(t, a.Attach(), "vault")
	wantAnswered(t, fromB, "vault@a")
	wantAnswered(t, fromC, "open@a")
	for range 3 {
		wantTurnedDown(t, fromC, "vault@a", "node c may not reach service vault on node a: add vault=c to --allow on a")
	}
	testwait.Until(t, "that is logged", func() bool { return a.Logs.FilterMessageSnippet("--allow keeps").Len() > 0 })
	must(t, a.Log().Sync())
	if lines := a.Logs.FilterMessageSnippet("--allow keeps").Len(); lines != 1 {
		t.Errorf("the refusal was logged %d times, want once", lines)
	}

	reconfigure(t, a, limiting("vault", "c"))
	wantAnswered(t, fromC, "vault@a")
	wantTurnedDown(t, b.Attach(), "vault@a", "add vault=b to --allow")
}

// mirrored returns a stream from b to a service on a that sends everything back.
func mirrored(t *testing.T, a, b *testbed.Node, service string, options ...client.Option) net.Conn {
	t.Helper()
	listener, err := a.Attach().Listen(service)
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = io.Copy(conn, conn)
			_ = conn.Close()
		}
	}()
	conn, err := b.Attach(options...).Dial(testbed.Context(t), service+"@a")
	if err == nil {
		err = bounce(conn)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func bounce(conn net.Conn) error {
	_ = conn.SetDeadline(time.Now().Add(testbed.Patience))
	_, err := conn.Write([]byte{1})
	if err == nil {
		_, err = conn.Read(make([]byte, 1))
	}
	return err
}

func TestANodeThatLosesAServiceCannotResumeItsChannelsAndKeepsItsOthers(t *testing.T) {
	t.Parallel()
	a, b := testbed.Pair(t)
	lost, kept := mirrored(t, a, b, "vault", client.WithResumeWindow(3*time.Second)), mirrored(t, a, b, "open")

	reconfigure(t, a, limiting("vault"))
	if err := bounce(lost); err == nil || !strings.Contains(err.Error(), "node b may not reach service vault") {
		t.Errorf("the stream to the lost service gave %v", err)
	}
	if err := bounce(kept); err != nil {
		t.Errorf("the stream to the other service gave %v", err)
	}
}

func TestAReleaseFenceDropsLinksAndItsRemovalClearsBothEnds(t *testing.T) {
	t.Parallel()
	a, b := testbed.Pair(t)
	a.Serve("echo", testbed.Echo)
	wantAnswered(t, b.Attach(), "echo@a")

	reconfigure(t, a, func(cfg *gateway.Config) { cfg.PeerReleases = ">= 999" })
	testwait.Until(t, "both nodes name the fence", func() bool {
		return strings.Contains(a.Member("b").Problem, ">= 999") && strings.Contains(b.Member("a").Problem, ">= 999")
	})
	wantTurnedDown(t, b.Attach(), "echo@a", "--peer-releases")

	reconfigure(t, a, func(cfg *gateway.Config) { cfg.PeerReleases = "" })
	testwait.Until(t, "neither has a problem", func() bool { return a.Member("b").Problem+b.Member("a").Problem == "" })
	wantAnswered(t, b.Attach(), "echo@a")
}

func TestRequiredEncryptionTurnsRCOffAndNeedsAKey(t *testing.T) {
	t.Parallel()
	keyFile := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(keyFile, []byte(keyring.Generate()), 0o600); err != nil {
		t.Fatal(err)
	}
	a, b := testbed.Pair(t, func(cfg *gateway.Config) {
		cfg.KeyFile, cfg.RequireEncryption, cfg.Transports = keyFile, true, []fabric.Transport{fabric.RC, fabric.TCP}
	})
	b.Serve("echo", testbed.Echo)
	wantAnswered(t, a.Attach(), "echo@b")
	testwait.Until(t, "the link is encrypted, and says why it is not RC", func() bool {
		l := a.Link("b")
		return l.Encrypted && strings.Contains(l.Reason, "rc: it does not encrypt, and --require-encryption is set")
	})

	cfg := a.Config
	cfg.KeyFile, cfg.Transports = "", []fabric.Transport{fabric.RC}
	if err := cfg.Validate(); err == nil || !strings.Contains(err.Error(), "give --key-file") || !strings.Contains(err.Error(), "add tcp") {
		t.Errorf("with no key and RC alone: %v", err)
	}
}
