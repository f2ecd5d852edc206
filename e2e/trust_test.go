package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/keyring"
)

// clusterKey is a line of a key file, and the fingerprint that status shows for it.
type clusterKey struct{ line, fingerprint string }

func newClusterKey(t *testing.T) clusterKey {
	t.Helper()
	line := keyring.Generate()
	ring, err := keyring.Parse([]byte(line))
	noError(t, err)
	return clusterKey{line, ring.Fingerprints()[0]}
}

// keyedGateway has a key file of its own, as a node on another host would.
type keyedGateway struct {
	*harness.Gateway
	t       *testing.T
	keyFile string
}

func startKeyed(t *testing.T, cluster *harness.Cluster, node string, key clusterKey, flags ...string) keyedGateway {
	t.Helper()
	g := keyedGateway{t: t, keyFile: filepath.Join(harness.Dir(t), "key")}
	g.writeKeys(key)
	g.Gateway = cluster.Start(node, append(flags, "--key-file", g.keyFile)...)
	return g
}

func (g keyedGateway) writeKeys(keys ...clusterKey) {
	g.t.Helper()
	text := ""
	for _, key := range keys {
		text += key.line + "\n"
	}
	noError(g.t, os.WriteFile(g.keyFile, []byte(text), 0o600))
}

func (g keyedGateway) reloadKeys(keys ...clusterKey) harness.Result {
	g.t.Helper()
	g.writeKeys(keys...)
	result := harness.Run(g.t, g.Command("reload"))
	if result.Code != 0 || !strings.Contains(result.Stdout, keys[0].fingerprint) {
		g.t.Fatalf("the reload of %s gave %+v", g.Node, result)
	}
	return result
}

// waitKeys waits until the gateway shows exactly these keys for each of members.
func (g keyedGateway) waitKeys(members []keyedGateway, keys ...clusterKey) {
	g.t.Helper()
	g.WaitStatus("the members' keys", func(s admin.Status) error {
		for _, peer := range members {
			m := harness.Member(s, peer.Node)
			if m.State != admin.Alive || !slices.EqualFunc(m.Keys, keys, func(f string, k clusterKey) bool { return f == k.fingerprint }) {
				return fmt.Errorf("one is %+v", m)
			}
		}
		return nil
	})
}

func (g keyedGateway) waitLinksOn(key clusterKey, transports ...string) {
	g.t.Helper()
	g.WaitStatus("links on key "+key.fingerprint, func(s admin.Status) error {
		if !slices.EqualFunc(s.Links, transports, func(l admin.Link, t string) bool { return l.Transport == t && l.Key == key.fingerprint }) {
			return fmt.Errorf("the links are %+v", s.Links)
		}
		return nil
	})
}

func wantNoMember(t *testing.T, g *harness.Gateway, node string) {
	t.Helper()
	s := g.Status()
	if m, links := harness.Member(s, node), harness.Links(s, node); m.Node != "" || len(links) > 0 {
		t.Errorf("%s has let %s in: member %+v, links %+v", g.Node, node, m, links)
	}
}

func wantNoKeyIn(t *testing.T, text string, keys ...clusterKey) {
	t.Helper()
	for _, key := range keys {
		if strings.Contains(text, key.line[:16]) {
			t.Errorf("a key is shown in:\n%s", text)
		}
	}
}

func TestNodesWithNoKeyOrAnotherStayOutAndBothSidesSayWhy(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, "--log-level", "debug")
	right, wrong := newClusterKey(t), newClusterKey(t)
	// Each is the seed of the others, so every pair is tried in both directions.
	strangers := []*harness.Gateway{cluster.Add("keyless"), cluster.Add("wrong")}
	strangerKeys := keyedGateway{t: t, keyFile: filepath.Join(harness.Dir(t), "key")}
	strangerKeys.writeKeys(wrong)
	a := startKeyed(t, cluster, "a", right)
	a.Echo("echo")
	strangers[0].Start()
	strangers[1].Start("--key-file", strangerKeys.keyFile)

	a.WaitLog("warn", "node a has a cluster key, node keyless has none", "--key-file")
	a.WaitLog("warn", "a gateway at 127.0.0.1 holds keys", wrong.fingerprint, right.fingerprint, "--key-file")
	strangers[0].WaitLog("warn", "node a has a cluster key, node keyless has none", "--key-file")
	strangers[0].WaitLog("warn", "speaks TLS", "node keyless has none", "--key-file")
	strangers[1].WaitLog("warn", a.Address(), "share no cluster key", "--key-file")
	for _, stranger := range strangers {
		if _, err := stranger.Attach().Call(harness.Context(t), "echo@a", nil); !errors.Is(err, client.ErrNotDelivered) {
			t.Errorf("a call from %s gave %v, want ErrNotDelivered", stranger.Node, err)
		}
		wantNoMember(t, a.Gateway, stranger.Node)
		wantNoMember(t, stranger, "a")
		wantNoKeyIn(t, stranger.Log(), right, wrong)
	}
	wantNoKeyIn(t, a.Log(), right, wrong)
	harness.Eventually(t, "the wrong key to be tried again and again", func() error {
		if tries := strings.Count(a.Log(), "bad certificate"); tries < 3 {
			return fmt.Errorf("%d tries were turned away", tries)
		}
		return nil
	})
	if lines := strings.Count(a.Log(), "a gateway at 127.0.0.1 holds keys"); lines != 1 {
		t.Errorf("the wrong key was logged %d times, want once", lines)
	}

	// The key was all that kept it out.
	strangerKeys.Gateway = strangers[1]
	strangerKeys.reloadKeys(right)
	a.WaitMembers(strangers[1])
	strangers[1].WaitMembers(a.Gateway)
	wantEcho(t, strangers[1].Attach(), "echo@a")
}

func TestAKeyRotationUnderLoadFailsNoCall(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, "--log-level", "debug")
	old, next := newClusterKey(t), newClusterKey(t)
	nodes := []keyedGateway{startKeyed(t, cluster, "a", old), startKeyed(t, cluster, "b", old), startKeyed(t, cluster, "c", old, "--transports", "tcp")}
	cluster.WaitMembers()
	load := cluster.Load()
	nodes[0].waitLinksOn(old, "shm", "tcp")

	for _, keys := range [][]clusterKey{{old, next}, {next, old}, {next}} {
		for _, g := range nodes {
			if result := g.reloadKeys(keys...); result.Stderr != "" {
				t.Errorf("a rotation in order warned: %s", result.Stderr)
			}
			load.Progress()
		}
		for _, g := range nodes {
			g.waitKeys(nodes, keys...)
		}
	}
	nodes[0].waitLinksOn(next, "shm", "tcp")
	nodes[2].waitLinksOn(next, "tcp", "tcp")
	nodes[0].WaitLog("link is down", "its key "+old.fingerprint+" has been removed")
	load.Progress()
	load.Finish()
	shown := harness.Output(t, nodes[0].Command("status"))
	noError(t, harness.Mentions(shown, "KEYS OF", next.fingerprint))

	// Gossip has moved too: a boot that never had the old key is found.
	nodes[1].Restart(syscall.SIGTERM)
	nodes[2].waitKeys(nodes, next)
	nodes[1].waitKeys(nodes, next)
	for _, g := range nodes {
		wantNoKeyIn(t, g.Log()+shown, old, next)
	}
}

func TestRemovingAKeyShutsOutTheNodeThatHasNoOther(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, "--resume-window", "2s")
	old, next := newClusterKey(t), newClusterKey(t)
	a, b := startKeyed(t, cluster, "a", old), startKeyed(t, cluster, "b", old)
	a.Echo("echo")
	cluster.WaitMembers()
	a.waitKeys([]keyedGateway{b}, old)
	wantEcho(t, b.Attach(), "echo@a")

	noError(t, harness.Mentions(a.reloadKeys(next).Stderr, "warning", "node b lacks key "+next.fingerprint))
	if _, err := b.Attach().Call(harness.Context(t), "echo@a", nil); !errors.Is(err, client.ErrNotDelivered) {
		t.Errorf("a call on the removed key gave %v, want ErrNotDelivered", err)
	}
	a.waitLinksOn(next)
	b.WaitLog("warn", old.fingerprint, "--key-file")
}
