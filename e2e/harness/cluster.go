package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/seamgate/seamgate/internal/admin"
)

// Cluster is a set of gateways that are each other's seeds.
type Cluster struct {
	// Name is unique, so that a port that is used again joins no two tests.
	Name string
	// Flags are given to every gateway, before its own.
	Flags    []string
	Gateways []*Gateway

	t testing.TB
}

// NewCluster returns a cluster with no gateway yet.
func NewCluster(t testing.TB, flags ...string) *Cluster {
	t.Helper()
	return &Cluster{Name: filepath.Base(scopeOf(t).janitor.dir), Flags: flags, t: t}
}

// UseKey gives the gateways that start from now on a new cluster key, and
// returns the path of its file.
func (c *Cluster) UseKey() string {
	c.t.Helper()
	path := filepath.Join(Dir(c.t), "key")
	must(c.t, os.WriteFile(path, []byte(Output(c.t, Today(c.t).Command(c.t, "keygen"))), 0o600))
	c.Flags = append(c.Flags, "--key-file", path)
	return path
}

// Add returns a gateway of today's build on loopback. It is not started, so that
// its fields can be changed first.
func (c *Cluster) Add(node string, flags ...string) *Gateway {
	c.t.Helper()
	g := &Gateway{
		Node: node, Cluster: c.Name, Dir: filepath.Join(Dir(c.t), "run"), Listen: Address(c.t),
		Build: Today(c.t), Flags: flags, t: c.t, cluster: c,
	}
	c.Gateways = append(c.Gateways, g)
	return g
}

// Start adds a gateway and starts it.
func (c *Cluster) Start(node string, flags ...string) *Gateway {
	c.t.Helper()
	g := c.Add(node, flags...)
	g.Start()
	return g
}

// WaitMembers waits until every gateway sees the present boot of every other
// one alive and with no problem.
func (c *Cluster) WaitMembers() {
	c.t.Helper()
	for _, g := range c.Gateways {
		g.WaitMembers(c.Gateways...)
	}
}

// WaitMembers waits until the gateway sees the present boot of each peer alive
// and with no problem.
func (g *Gateway) WaitMembers(peers ...*Gateway) {
	g.t.Helper()
	for _, peer := range peers {
		boot := peer.WaitStatus("the gateway to start", func(admin.Status) error { return nil }).Boot
		g.WaitStatus("boot "+boot+" of "+peer.Node+" as a member", func(s admin.Status) error {
			if m := Member(s, peer.Node); m.Boot != boot || m.State != admin.Alive || m.Problem != "" {
				return fmt.Errorf("its row is %+v", m)
			}
			return nil
		})
	}
}

// WaitLink waits until the gateway has a link to the present boot of peer over
// the transport and the wire version given, and no link to another boot of it.
func (g *Gateway) WaitLink(peer *Gateway, transport string, wire int) {
	g.t.Helper()
	boot := peer.Status().Boot
	what := fmt.Sprintf("a link to boot %s of %s over %s and wire %d", boot, peer.Node, transport, wire)
	g.WaitStatus(what, func(s admin.Status) error {
		links := Links(s, peer.Node)
		wanted := slices.ContainsFunc(links, func(l admin.Link) bool { return l.Transport == transport })
		wrong := slices.ContainsFunc(links, func(l admin.Link) bool { return l.Boot != boot || l.Wire != wire })
		if wrong || !wanted {
			return fmt.Errorf("the links are %+v", links)
		}
		return nil
	})
}

// Member returns a node's row of the status, or a zero row.
func Member(s admin.Status, node string) admin.Member {
	for _, m := range s.Members {
		if m.Node == node {
			return m
		}
	}
	return admin.Member{}
}

// Links returns the links of the status that lead to node.
func Links(s admin.Status, node string) []admin.Link {
	return slices.DeleteFunc(slices.Clone(s.Links), func(l admin.Link) bool { return l.Node != node })
}
