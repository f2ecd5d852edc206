package harness

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/internal/admin"
)

// Gateway is a node through all its boots. A change to a field takes effect at
// the next start.
type Gateway struct {
	// Process is the latest boot that the test has started.
	*Process
	// Keeper is the latest that StartKeeper has started.
	Keeper *Process

	Node, Cluster, Dir string
	// Advertise may be empty.
	Listen, Advertise string
	// Seeds are the addresses to join. If nil, they are those of the cluster's
	// other gateways.
	Seeds []string
	Flags []string
	Build Build
	// Host is the namespace to run in, or nil.
	Host *Host
	// User, unless zero, is the one to run as, in a PID namespace: see Isolate. It
	// must be able to make Dir, and to read the cluster's key.
	User uint32

	t       testing.TB
	cluster *Cluster
}

// Address returns where peers reach the gateway.
func (g *Gateway) Address() string { return cmp.Or(g.Advertise, g.Listen) }

// RunCommand prepares `seamgate run` for this gateway, with extra flags last.
func (g *Gateway) RunCommand(extra ...string) *exec.Cmd {
	g.t.Helper()
	args := []string{"run", "--name", g.Node, "--cluster", g.Cluster, "--listen", g.Listen}
	if g.Advertise != "" {
		args = append(args, "--advertise", g.Advertise)
	}
	seeds := g.Seeds
	if seeds == nil {
		for _, peer := range g.cluster.Gateways {
			if peer != g {
				seeds = append(seeds, peer.Address())
			}
		}
	}
	if len(seeds) > 0 {
		args = append(args, "--join", strings.Join(seeds, ","))
	}
	return g.Command(slices.Concat(args, g.cluster.Flags, g.Flags, extra)...)
}

// Command prepares a seamgate command on the gateway's directory.
func (g *Gateway) Command(args ...string) *exec.Cmd {
	g.t.Helper()
	return g.Host.Command(g.Build.Seamgate(g.t), slices.Concat(args, []string{"--dir", g.Dir})...)
}

// Launch starts a boot and does not wait for it. The extra flags are for this
// boot alone.
func (g *Gateway) Launch(extra ...string) {
	g.t.Helper()
	cmd := g.RunCommand(extra...)
	if g.User != 0 {
		Isolate(g.t, cmd, g.User)
	}
	g.Process = Start(g.t, "gateway-"+g.Node, cmd)
}

// Start launches a boot and waits until that process answers in the directory.
func (g *Gateway) Start(extra ...string) {
	g.t.Helper()
	g.Launch(extra...)
	pid := g.PID()
	if g.User != 0 {
		pid = 1 // as it sees itself
	}
	g.WaitStatus("the gateway to start", func(s admin.Status) error {
		if s.PID != pid {
			return fmt.Errorf("process %d answers, not %d", s.PID, pid)
		}
		return nil
	})
}

// Restart stops the gateway with a signal and starts it again.
func (g *Gateway) Restart(signal syscall.Signal) {
	g.t.Helper()
	g.Stop(signal)
	g.Start()
}

// TryStatus asks whichever gateway runs in the directory for its status. Any
// goroutine may call it.
func (g *Gateway) TryStatus() (admin.Status, error) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	return admin.Remote{Dir: g.Dir}.Status(ctx)
}

// Status returns the gateway's status.
func (g *Gateway) Status() admin.Status {
	g.t.Helper()
	status, err := g.TryStatus()
	must(g.t, err)
	return status
}

// WaitStatus waits for a status that passes check, and returns it.
func (g *Gateway) WaitStatus(what string, check func(admin.Status) error) admin.Status {
	g.t.Helper()
	var status admin.Status
	Eventually(g.t, what+" on "+g.Node, func() (err error) {
		g.t.Helper()
		if status, err = g.TryStatus(); err != nil {
			if g.Exited() && !g.Wait().Success() {
				g.t.Fatalf("waiting for %s: gateway %s ended with %v", what, g.Node, g.Wait())
			}
			return err
		}
		if err := check(status); err != nil {
			whole, _ := json.Marshal(status)
			return fmt.Errorf("%w\nstatus: %s", err, whole)
		}
		return nil
	})
	return status
}

// WaitService waits until a service is attached to the gateway or exposed by it.
func (g *Gateway) WaitService(service string) {
	g.t.Helper()
	g.WaitStatus("service "+service, func(s admin.Status) error {
		if !slices.Contains(s.Services, service) {
			return fmt.Errorf("the services are %q", s.Services)
		}
		return nil
	})
}

// Echo starts `seamgate serve --echo` and waits until it is attached.
func (g *Gateway) Echo(service string) *Process {
	g.t.Helper()
	p := Start(g.t, service+"-"+g.Node, g.Command("serve", service, "--echo"))
	g.WaitService(service)
	return p
}
