package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
)

// replicas is the service blocks on several nodes, and callers on one more who never retry.
type replicas struct {
	t       *testing.T
	cluster *harness.Cluster
	near    *harness.Gateway
	servers map[string]*client.Client

	mu          sync.Mutex
	ranAt       map[string]string // the node, by call
	calls       map[string]int    // by node
	lastMessage int
	messageNode string
	moves       int
}

func newReplicas(t *testing.T, builds map[string]harness.Build) *replicas {
	r := &replicas{t: t, cluster: clusterOver(t, "tcp"), servers: map[string]*client.Client{}, ranAt: map[string]string{}, calls: map[string]int{}}
	r.cluster.UseKey()
	for _, node := range []string{"near", "a", "b", "c"} {
		g := r.cluster.Add(node)
		if build, other := builds[node]; other {
			g.Build = build
		}
		g.Start()
	}
	r.cluster.WaitMembers()
	r.near = r.cluster.Gateways[0]
	for _, g := range r.cluster.Gateways[1:] {
		r.serve(g)
	}
	return r
}

func (r *replicas) serve(g *harness.Gateway) {
	r.servers[g.Node] = g.Attach()
	noError(r.t, r.servers[g.Node].Handle("blocks", func(_ context.Context, msg []byte) ([]byte, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if number, err := strconv.Atoi(string(msg)); err == nil {
			if number != r.lastMessage+1 {
				r.t.Errorf("message %d on %s follows %d on %s", number, g.Node, r.lastMessage, r.messageNode)
			}
			if g.Node != r.messageNode {
				r.moves++
			}
			r.lastMessage, r.messageNode = number, g.Node
			return nil, nil
		}
		if earlier, ran := r.ranAt[string(msg)]; ran {
			r.t.Errorf("call %s ran on %s and again on %s", msg, earlier, g.Node)
		}
		r.ranAt[string(msg)] = g.Node
		r.calls[g.Node]++
		return []byte(g.Node), nil
	}))
}

// load runs eight callers and a sender until the function that it returns is called.
func (r *replicas) load(target string) (stop func()) {
	c, ctx := r.near.Attach(), r.t.Context()
	stopping, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	repeat := func(do func(i int) error) {
		running.Go(func() {
			for i := 1; stopping.Err() == nil; i++ {
				if err := do(i); err != nil && ctx.Err() == nil {
					r.t.Error(err)
					return
				}
			}
		})
	}
	for caller := range 8 {
		repeat(func(i int) error {
			_, err := c.Call(ctx, target, fmt.Appendf(nil, "%d/%d", caller, i))
			return err
		})
	}
	repeat(func(i int) error {
		if err := c.Send(ctx, target, []byte(strconv.Itoa(i))); err != nil || i%64 != 0 {
			return err
		}
		return c.Flush(ctx)
	})
	r.t.Cleanup(running.Wait)
	return func() {
		cancel()
		running.Wait()
		noError(r.t, c.Flush(harness.Context(r.t)))
	}
}

// awaitWork waits until each of nodes has run further calls, and messages have gone on.
func (r *replicas) awaitWork(nodes ...string) {
	r.t.Helper()
	r.mu.Lock()
	calls, message := maps.Clone(r.calls), r.lastMessage
	r.mu.Unlock()
	harness.Eventually(r.t, fmt.Sprint("work on ", nodes), func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, node := range nodes {
			if r.calls[node] < calls[node]+20 || r.lastMessage == message {
				return fmt.Errorf("calls went from %v to %v, and messages from %d to %d", calls, r.calls, message, r.lastMessage)
			}
		}
		return nil
	})
}

func TestEachReplicaInTurnIsDrainedAndRestartedWithNoFailedCall(t *testing.T) {
	t.Parallel()
	r := newReplicas(t, nil)
	stop := r.load("blocks@*")
	r.awaitWork("a", "b", "c")
	if r.mu.Lock(); r.moves != 1 {
		t.Errorf("messages went to %d nodes before any had left", r.moves)
	}
	r.mu.Unlock()
	for _, g := range r.cluster.Gateways[1:] {
		harness.Output(t, g.Command("drain", "--timeout", "60s"))
		noError(t, r.servers[g.Node].Shutdown(harness.Context(t)))
		g.Stop(syscall.SIGTERM)
		r.awaitWork(strings.Split(strings.Replace("abc", g.Node, "", 1), "")...)
		g.Start()
		r.serve(g)
		r.awaitWork("a", "b", "c")
	}
	if stop(); r.moves < 2 {
		t.Error("the messages never moved")
	}
}

func TestNewCallsLeaveAKilledNodeBeforeGossipDeclaresItDead(t *testing.T) {
	t.Parallel()
	cluster := clusterOver(t, "tcp")
	cluster.UseKey()
	near, victim, other := cluster.Start("near"), cluster.Start("a"), cluster.Start("b")
	cluster.WaitMembers()
	service, c, ctx := victim.Echo("blocks"), near.Attach(), harness.Context(t)
	other.Echo("blocks")
	targets := []string{"blocks@*", "blocks@a,b"}
	harness.Eventually(t, "both nodes to be listed", func() error {
		if instances, err := c.Lookup(ctx, "blocks"); len(instances) != 2 {
			return fmt.Errorf("found %v, with %v", instances, err)
		}
		return nil
	})
	callAll := func() {
		for range 8 {
			for _, target := range targets {
				wantEcho(t, c, target)
			}
		}
	}
	callAll()
	wantEcho(t, c, "blocks@a,near") // which only a can take

	service.Freeze()
	var left client.Pending
	c.Start(ctx, &left, "blocks@a,near", []byte("left for a"), nil)
	victim.Stop(syscall.SIGKILL)
	service.Stop(syscall.SIGKILL)
	near.WaitStatus("its link to end", func(s admin.Status) error {
		if len(harness.Links(s, "a")) > 0 {
			return errors.New("it stands")
		}
		return nil
	})
	callAll()
	if state := harness.Member(near.Status(), "a").State; state != admin.Alive {
		t.Errorf("the calls came through only when node a was %s", state)
	}
	victim.Start()
	if _, err := left.Wait(); !errors.Is(err, client.ErrOutcomeUnknown) {
		t.Errorf("the call that had left for the node ends with %v", err)
	}
}

func TestAListOfNodesWorksWhereAnyGatewayHasTheLastRelease(t *testing.T) {
	t.Parallel()
	for _, old := range []string{"none", "a", "b", "near"} {
		t.Run(old, func(t *testing.T) {
			t.Parallel()
			r := newReplicas(t, map[string]harness.Build{old: harness.Released(t, "0.1.0").Build(t)})
			a := r.cluster.Gateways[1]
			stop := r.load("blocks@a,b")
			r.awaitWork("a")
			noError(t, r.servers["a"].Shutdown(harness.Context(t)))
			r.awaitWork("b")
			a.Restart(syscall.SIGTERM)
			r.serve(a)
			r.awaitWork("a")
			if stop(); r.calls["c"] != 0 {
				t.Errorf("%d calls went to a node that the target does not name", r.calls["c"])
			}
			if old == "near" {
				_, err := r.near.Attach().Call(harness.Context(t), "blocks@*", nil)
				noError(t, harness.Mentions(fmt.Sprint(err), "not delivered", "0.1.0"))
			}
		})
	}
}

func TestStreamsGoToEachNodeInTurnAndSayWhich(t *testing.T) {
	t.Parallel()
	r := newReplicas(t, nil)
	c, ctx := r.near.Attach(), harness.Context(t)
	for node, server := range r.servers {
		ln, err := server.Listen("s3")
		noError(t, err)
		go func() {
			for conn, err := ln.Accept(); err == nil; conn, err = ln.Accept() {
				_, _ = conn.Write([]byte("s3@" + node)) // the dialler sees a failure
				_ = conn.Close()
			}
		}()
	}
	dial := func(target string) string {
		conn, err := c.Dial(ctx, target)
		noError(t, err)
		defer conn.Close()
		said, err := io.ReadAll(conn)
		if err != nil || string(said) != conn.RemoteAddr().String() {
			t.Fatalf("the stream to %s says %q, with %v", conn.RemoteAddr(), said, err)
		}
		return string(said)
	}
	harness.Eventually(t, "three streams in a row to reach three nodes", func() error {
		if reached := map[string]bool{dial("s3@*"): true, dial("s3@*"): true, dial("s3@*"): true}; len(reached) != 3 {
			return fmt.Errorf("they reached %v", reached)
		}
		return nil
	})
	harness.Output(t, r.cluster.Gateways[1].Command("drain", "--timeout", "60s"))
	if reached := dial("s3@a,nowhere,c,b"); reached != "s3@c" {
		t.Errorf("the stream reached %s", reached)
	}
	_, err := c.Dial(ctx, "s3@a,nowhere,near")
	noError(t, harness.Mentions(fmt.Sprint(err), "not delivered", "a: node a is draining", "nowhere: node near knows no node", "near: no service s3"))
}
