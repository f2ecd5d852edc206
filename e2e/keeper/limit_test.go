package keeper

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
)

// SEAMGATE_CONNECTIONS sets their number.
func TestLong_ShortConnectionsLeaveNothingInTheKeeper(t *testing.T) {
	t.Parallel()
	const clients, ownLimitBytes = 8, 20 << 20
	count := int64(setting(t, "SEAMGATE_CONNECTIONS", 2000))
	b := newBed(t)
	b.near.Build, b.far.Build = b.near.Build.WithoutRace(), b.far.Build.WithoutRace()
	routes := b.addRoutes()
	b.start()
	lasting := connectEach(routes...)
	others := func(g *harness.Gateway) int {
		waitHeld(t, g, len(lasting))
		return len(g.Keeper.Descriptors(""))
	}
	before := []int{others(b.near), others(b.far)}
	for _, r := range routes {
		noError(t, r.backend.SetDeadline(time.Time{}))
		go r.greetAll()
	}

	var begun atomic.Int64
	failures := make(chan error)
	for range clients {
		go func() {
			var err error
			for n := begun.Add(1); n <= count && err == nil; n = begun.Add(1) {
				err = routes[n%2].hearGreeting(n%3 == 0)
			}
			failures <- err
		}()
	}
	var err error
	for range clients {
		err = errors.Join(err, <-failures)
	}
	noError(t, err)

	for i, g := range b.cluster.Gateways {
		descriptors, ownBytes := others(g), g.Keeper.PrivateBytes()
		t.Logf("after %d connections the keeper of %s has %d descriptors and %d KiB of its own, and has had at most %d KiB with its program",
			count, g.Node, descriptors, ownBytes>>10, g.Keeper.PeakResidentBytes()>>10)
		if descriptors != before[i] || ownBytes > ownLimitBytes {
			t.Errorf("want %d descriptors, and at most %d KiB", before[i], ownLimitBytes>>10)
		}
	}
	b.killBoth()
	finish(lasting...)
}

const greeting = "hello"

func (r *route) greetAll() {
	for {
		conn, err := r.backend.Accept()
		if err != nil {
			return
		}
		_, _ = io.WriteString(conn, greeting) // the client misses it
		_ = conn.Close()
	}
}

func (r *route) hearGreeting(thenReset bool) error {
	conn, err := net.Dial(r.network, r.address)
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(harness.Patience))
	if got, err := io.ReadAll(conn); err != nil || string(got) != greeting {
		return errors.Join(fmt.Errorf("a %s connection gave %q", r.network, got), err)
	}
	if thenReset {
		return reset(conn.(socket))
	}
	return nil
}

func TestAKeeperAtItsDescriptorLimitSaysSoAndKeepsWhatItHas(t *testing.T) {
	t.Parallel()
	const limit = 64
	b, routes := startBed(t)
	noError(t, unix.Prlimit(b.near.Keeper.PID(), unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: limit, Max: limit}, nil))
	var pairs []pair
	for range limit {
		pairs = append(pairs, routes[0].connect())
	}
	b.near.WaitStatus("the keeper's problem", func(s admin.Status) error {
		if s.Keeper.Attached {
			return errors.New("it is said to hold everything")
		}
		return harness.Mentions(s.Keeper.Problem, "64 files", "ulimit -n")
	})
	b.near.Restart(syscall.SIGKILL)
	kept := 0
	for _, p := range pairs {
		_, _ = p.server.Write(patternAt(p.server.sent, stepBytes)) // it may have been reset
		p.server.sent += stepBytes
		if err := p.client.tryReceive(); err == nil {
			kept++
			finish(p)
		} else if !p.client.isCut(err) {
			t.Fatalf("a connection that was not kept ended with %v", err)
		}
	}
	if kept == 0 || kept == len(pairs) {
		t.Fatalf("%d of %d connections were kept", kept, len(pairs))
	}
	b.near.WaitKeeper()
	waitHeld(t, b.near, 0)
}

// limited prepares a boot that may open that many files.
func limited(g *harness.Gateway, files int) *exec.Cmd {
	return exec.Command("sh", append([]string{"-c", fmt.Sprintf(`ulimit -n %d && exec "$@"`, files), "sh"}, g.RunCommand().Args...)...)
}

func TestAGatewayAtItsDescriptorLimitRecoversAndOneBelowItLosesNothing(t *testing.T) {
	t.Parallel()
	const limit = 200
	b := newBed(t)
	r := b.addRoute("tcp")
	start := func() {
		b.near.Process = harness.Start(t, "gateway-near", limited(b.near, limit))
		b.near.WaitLog("gateway is ready")
	}
	start()
	b.far.Start()
	b.near.StartKeeper()
	b.near.WaitKeeper()
	b.cluster.WaitMembers()

	var clients []*end
	for range limit {
		clients = append(clients, r.dial())
	}
	b.near.WaitLog("no descriptor to spare")
	open := b.near.Status().Keeper.Sockets
	for _, waiting := range clients[open:] {
		noError(t, reset(waiting.socket))
	}
	// The backend is dialled in no order, so each client says which it is.
	for i, client := range clients[:open] {
		_, err := client.Write([]byte{byte(i)})
		noError(t, err)
	}
	var pairs []pair
	for range open {
		server, which := r.accept(new(end)).server, make([]byte, 1)
		_, err := server.Read(which)
		noError(t, err)
		pairs = append(pairs, join(clients[which[0]], server))
	}

	b.near.Stop(syscall.SIGKILL)
	if result := harness.Run(t, limited(b.near, open)); result.Code != 1 || harness.Mentions(result.Stderr, "keeper", "ulimit -n") != nil {
		t.Fatalf("with a limit of %d, the gateway gave %+v", open, result)
	}
	start()
	finish(pairs...)
}
