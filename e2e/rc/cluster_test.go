//go:build lab

package rc

import (
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/seamgate/seamgate/e2e/lab"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/ident"
)

// firstPort is clear of a gateway that a real host may be running.
const firstPort = 17470

// cluster is gateways on the lab's hosts. The first two are everyone's seeds.
type cluster struct {
	s         *scene
	name, key string
	flags     []string
	nodes     []*node
}

// node is a gateway through all its boots.
type node struct {
	c                  *cluster
	host               *lab.Host
	name, dir, address string
	flags              []string
	// prelude is shell text before the gateway's command, such as a ulimit.
	prelude string

	process *lab.Process
	boot    string
}

func (s *scene) newCluster(flags ...string) *cluster {
	s.Helper()
	c := &cluster{s: s, name: "lab-" + ident.New().Short(), flags: flags}
	// Guests have a cable to themselves, and emulated TLS is slow.
	if !s.a.IsGuest() {
		c.useKey()
	}
	return c
}

func (c *cluster) useKey() { c.key = c.s.run(c.s.a, "seamgate", "keygen") }

// add returns a node that is not started.
func (c *cluster) add(h *lab.Host, name string, flags ...string) *node {
	n := &node{
		c: c, host: h, name: name, flags: flags, prelude: "exec", dir: h.TempDir + "/" + c.name + "/" + name,
		address: net.JoinHostPort(h.IP, strconv.Itoa(firstPort+len(c.nodes))),
	}
	c.nodes = append(c.nodes, n)
	return n
}

// start starts the nodes, or all, and waits until they answer.
func (c *cluster) start(nodes ...*node) {
	c.s.Helper()
	if nodes == nil {
		nodes = c.nodes
	}
	for _, n := range nodes {
		n.launch()
	}
	for _, n := range nodes {
		c.s.must(n.process.WaitStderr(c.s.ctx, "gateway is ready"))
	}
	for _, n := range nodes {
		n.boot = n.status().Boot
	}
}

func (n *node) launch() {
	c := n.c
	trust := "--insecure"
	if c.key != "" {
		trust = "--key-file=" + n.dir + ".key"
		p := n.host.Start("sh", "-ec", `umask 077; mkdir -p "$1"; head -n 1 >"$1.key"`, "sh", n.dir)
		p.WriteLine(c.key)
		_, err := p.Wait(c.s.ctx)
		c.s.must(err)
	}
	n.process = c.s.start(n.host, slices.Concat([]string{
		"sh", "-ec", "export SEAMGATE_TRANSPORTS=rc,tcp; " + n.prelude + ` "$@"`, "sh",
		"seamgate", "run", "--dir", n.dir, "--name", n.name, "--cluster", c.name, trust,
		"--listen", n.address, "--join", c.nodes[0].address + "," + c.nodes[1].address,
	}, c.flags, n.flags)...)
}

func (n *node) stop(signal syscall.Signal) {
	s := n.c.s
	s.Helper()
	n.process.Signal(signal)
	code, err := n.process.Wait(s.ctx)
	s.must(err)
	if signal != syscall.SIGKILL && code != 0 {
		s.Fatalf("exit status %d from %v", code, n.process)
	}
}

func (n *node) command(words ...string) []string {
	return slices.Concat([]string{"seamgate"}, words, []string{"--dir", n.dir})
}

func (n *node) status() (status admin.Status) {
	s := n.c.s
	s.Helper()
	s.must(json.Unmarshal([]byte(s.inspector(n.host).do("status", n.dir)), &status))
	return status
}

// echo offers the service echo until the test ends.
func (n *node) echo() { n.c.s.start(n.host, n.command("serve", "echo", "--echo")...) }

func (n *node) await(what string, holds func(admin.Status) bool) (status admin.Status) {
	n.c.s.Helper()
	n.c.s.eventually(func() error {
		if status = n.status(); !holds(status) {
			return fmt.Errorf("until on %s %s: %+v %+v", n.name, what, status, status.RC)
		}
		return nil
	})
	return status
}

func (n *node) awaitService(service string) {
	n.c.s.Helper()
	n.await(service+" is attached", func(status admin.Status) bool { return slices.Contains(status.Services, service) })
}

func (n *node) awaitMembers() {
	n.c.s.Helper()
	n.await("every node is alive", func(status admin.Status) bool {
		return len(slices.DeleteFunc(status.Members, func(m admin.Member) bool { return m.State != admin.Alive })) == len(n.c.nodes)
	})
}

// reach has the node link to peer: links are made on demand, and then kept.
func (n *node) reach(peer *node) {
	n.c.s.Helper()
	peer.echo()
	peer.awaitService("echo")
	n.c.s.run(n.host, "sh", "-c", `exec "$@" </dev/null`, "sh", "seamgate", "call", "echo@"+peer.name, "--dir", n.dir)
}

func linkTo(status admin.Status, peer *node) admin.Link {
	for _, l := range status.Links {
		if l.Node == peer.name && l.Boot == peer.boot {
			return l
		}
	}
	return admin.Link{}
}

// awaitLinks waits for links of that transport to the present boots of peers.
func (n *node) awaitLinks(transport string, peers ...*node) admin.Status {
	n.c.s.Helper()
	return n.await("the links are on "+transport, func(status admin.Status) bool {
		return !slices.ContainsFunc(peers, func(peer *node) bool { return linkTo(status, peer).Transport != transport })
	})
}

// awaitReason waits for a TCP link whose reason has every one of parts.
func (n *node) awaitReason(peer *node, parts ...string) {
	n.c.s.Helper()
	n.await(fmt.Sprintf("a TCP link gives the reason %q", parts), func(status admin.Status) bool {
		l := linkTo(status, peer)
		return l.Transport == "tcp" && !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(l.Reason, part) })
	})
}

// wantCleanRC checks that the node has used RC, and met no fault there.
func (n *node) wantCleanRC() {
	n.c.s.Helper()
	if c := n.status().RC; c == nil || c.MessagesSent == 0 || c.MessagesReceived == 0 || c.RNRErrors+c.RetryExceeded+c.CQErrors != 0 {
		n.c.s.Errorf("node %s counts %+v", n.name, c)
	}
}
