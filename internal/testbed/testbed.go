// Package testbed runs gateways and clients inside a test's own process, on
// loopback. Only tests import it; e2e/harness is its twin for real processes.
package testbed

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/gateway"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/testport"
	"github.com/seamgate/seamgate/internal/testwait"
)

// Patience bounds every wait. It is reached only by a test that fails.
const Patience = 60 * time.Second

// Node is a gateway that can be stopped and started again at its address.
type Node struct {
	*gateway.Gateway
	Config gateway.Config
	// Logs holds what every boot has logged.
	Logs *observer.ObservedLogs

	t   testing.TB
	log *zap.Logger
}

// Start runs a gateway until the test ends.
func Start(t testing.TB, name string, changes ...func(*gateway.Config)) *Node {
	t.Helper()
	dir, err := os.MkdirTemp("", "sg")
	if err != nil {
		t.Fatal(err)
	}
	address, lock, err := testport.Reserve()
	if err != nil {
		t.Fatal(err)
	}
	core, logs := observer.New(zap.DebugLevel)
	n := &Node{Config: gateway.DefaultConfig(), Logs: logs, t: t, log: zap.New(core)}
	n.Config.Name, n.Config.Dir, n.Config.Listen = name, dir, address
	for _, change := range changes {
		change(&n.Config)
	}
	t.Cleanup(func() {
		n.Stop()
		_, _ = lock.Close(), os.RemoveAll(dir)
		if t.Failed() {
			all := logs.All()
			for _, entry := range all[max(len(all)-40, 0):] {
				t.Log(name, entry.Time.Format(time.StampMilli), entry.Message, entry.ContextMap())
			}
		}
	})
	n.Restart()
	n.Config.Listen = n.Status().Listen
	return n
}

// Join is a change for Start that makes seed a seed.
func Join(seed *Node) func(*gateway.Config) {
	return func(cfg *gateway.Config) { cfg.Join = append(cfg.Join, seed.Config.Listen) }
}

// Stop closes the gateway, if it runs.
func (n *Node) Stop() {
	n.t.Helper()
	if n.Gateway != nil {
		if err := n.Close(); err != nil {
			n.t.Errorf("closing %s: %v", n.Config.Name, err)
		}
	}
}

// Restart replaces the gateway with a new boot from Config.
func (n *Node) Restart() {
	n.t.Helper()
	n.Stop()
	g, err := gateway.Start(n.Config, n.log)
	if n.Gateway != nil {
		// A child that another test is starting has copies of the last boot's lock and ports until its exec.
		testwait.Until(n.t, "the last boot's lock and ports are free", func() bool {
			if err == nil || !errors.Is(err, syscall.EADDRINUSE) && !strings.Contains(err.Error(), "already running") {
				return true
			}
			g, err = gateway.Start(n.Config, n.log)
			return false
		})
	}
	if err != nil {
		n.t.Fatalf("starting %s: %v", n.Config.Name, err)
	}
	n.Gateway = g
}

// Attach returns a client that is closed when the test ends.
func (n *Node) Attach(options ...client.Option) *client.Client {
	n.t.Helper()
	c, err := client.Attach(Context(n.t), n.Config.Dir, options...)
	if err != nil {
		n.t.Fatal(err)
	}
	n.t.Cleanup(func() { _ = c.Close() })
	return c
}

// Serve returns a client that handles one service.
func (n *Node) Serve(service string, handler client.Handler) *client.Client {
	n.t.Helper()
	c := n.Attach()
	if err := c.Handle(service, handler); err != nil {
		n.t.Fatal(err)
	}
	return c
}

// Member returns the node's row for another, or a zero one.
func (n *Node) Member(name string) admin.Member {
	members := n.Status().Members
	if i := slices.IndexFunc(members, func(m admin.Member) bool { return m.Node == name }); i >= 0 {
		return members[i]
	}
	return admin.Member{}
}

// Link returns the node's link to another, or a zero one.
func (n *Node) Link(name string) admin.Link {
	links := n.Status().Links
	if i := slices.IndexFunc(links, func(l admin.Link) bool { return l.Node == name }); i >= 0 {
		return links[i]
	}
	return admin.Link{}
}

// Pair starts nodes a and b, and waits until each knows the other.
func Pair(t testing.TB, changes ...func(*gateway.Config)) (a, b *Node) {
	t.Helper()
	a = Start(t, "a", changes...)
	b = Start(t, "b", append(changes, Join(a))...)
	testwait.Until(t, "the nodes know each other", func() bool {
		return a.Member("b").State == admin.Alive && b.Member("a").State == admin.Alive
	})
	return a, b
}

// Echo answers a call with its request.
func Echo(_ context.Context, msg []byte) ([]byte, error) { return msg, nil }

// Context ends with the test, or with Patience.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// Receive waits for a value.
func Receive[T any](t testing.TB, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-Context(t).Done():
		t.Fatal("gave up waiting on a channel")
		panic("unreachable")
	}
}
