package clienttest

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/internal/keyring"
	"github.com/seamgate/seamgate/internal/testwait"
)

// attachTime is reached only by a test that fails.
const attachTime = time.Minute

// Cluster is a set of nodes, each with a gateway and a run directory. Its methods
// fail the test on an error, so they belong on the test's own goroutine.
type Cluster struct {
	t     testing.TB
	nodes map[string]*node
}

// NewCluster starts a gateway for each name, and returns once each knows the others.
func NewCluster(t testing.TB, names ...string) *Cluster {
	t.Helper()
	if len(names) == 0 {
		t.Fatal(`clienttest: a cluster needs a node: name at least one, as in NewCluster(t, "a")`)
	}
	// t.TempDir has the test's name in it, and can be too long for a socket's path.
	root, err := os.MkdirTemp("", "seamgate")
	if err != nil {
		t.Fatalf("clienttest: %v", err)
	}
	c := &Cluster{t: t, nodes: make(map[string]*node)}
	t.Cleanup(func() {
		for _, name := range c.names() {
			c.Stop(name)
			if t.Failed() {
				c.nodes[name].printLog(t)
			}
		}
		if err := os.RemoveAll(root); err != nil {
			t.Errorf("clienttest: %v", err)
		}
	})
	keyFile := filepath.Join(root, "key")
	if err := os.WriteFile(keyFile, []byte(keyring.Generate()+"\n"), 0o600); err != nil {
		t.Fatalf("clienttest: %v", err)
	}
	for _, name := range names {
		if c.nodes[name] != nil {
			t.Fatalf("clienttest: node %q is named twice: give each node a name of its own", name)
		}
		c.nodes[name] = newNode(name, root, len(c.nodes), keyFile)
		c.Start(name)
	}
	return c
}

// Attach returns a client of a node's gateway, which is closed when the test ends.
func (c *Cluster) Attach(node string, options ...client.Option) *client.Client {
	c.t.Helper()
	n := c.node(node)
	if n.gateway == nil {
		c.t.Fatalf("clienttest: the gateway of node %q is stopped: Start it before Attach", node)
	}
	// Not the test's context, which has ended by the time that a cleanup runs.
	ctx, cancel := context.WithTimeout(context.Background(), attachTime)
	defer cancel()
	attached, err := client.Attach(ctx, n.config.Dir, options...)
	if err != nil {
		c.t.Fatalf("clienttest: %v", err)
	}
	c.t.Cleanup(func() { _ = attached.Close() }) // a test that cares for the result closes it itself
	return attached
}

// Dir returns a node's run directory, for code that calls client.Attach itself,
// in this process or another. It stays the same through Stop and Start.
func (c *Cluster) Dir(node string) string {
	c.t.Helper()
	return c.node(node).config.Dir
}

// Stop stops a node's gateway, if it runs. The node's clients live on, and their
// channels wait for Start through the resume window; see client.WithResumeWindow.
func (c *Cluster) Stop(node string) {
	c.t.Helper()
	if err := c.node(node).stop(); err != nil {
		c.t.Errorf("clienttest: stopping node %q: %v", node, err)
	}
}

// Start starts a node's gateway again, unless it runs, and returns once all that
// run know each other. The node's clients attach again by themselves.
func (c *Cluster) Start(node string) {
	c.t.Helper()
	n := c.node(node)
	if n.gateway != nil {
		return
	}
	others := c.running()
	if err := n.start(others); err != nil {
		c.t.Fatalf("clienttest: starting node %q: %v", node, err)
	}
	for _, other := range others {
		testwait.Until(c.t, "nodes "+node+" and "+other.config.Name+" know each other", func() bool { return n.knows(other) && other.knows(n) })
	}
	if err := n.forgetSeeds(); err != nil {
		c.t.Fatalf("clienttest: starting node %q: %v", node, err)
	}
}

func (c *Cluster) node(name string) *node {
	c.t.Helper()
	n := c.nodes[name]
	if n == nil {
		c.t.Fatalf("clienttest: the cluster has no node %q: use one of %q, or name it in NewCluster", name, c.names())
	}
	return n
}

func (c *Cluster) names() []string { return slices.Sorted(maps.Keys(c.nodes)) }

func (c *Cluster) running() (running []*node) {
	for _, name := range c.names() {
		if n := c.nodes[name]; n.gateway != nil {
			running = append(running, n)
		}
	}
	return running
}
