package keeper

import (
	"fmt"
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/seamgate/seamgate/e2e/harness"
)

var networks = []string{"tcp", "unix"}

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// bed is two gateways with a key. near forwards, and far exposes.
type bed struct {
	t         testing.TB
	cluster   *harness.Cluster
	near, far *harness.Gateway
	routes    int
}

// newBed starts nothing.
func newBed(t testing.TB, flags ...string) *bed {
	cluster := harness.NewCluster(t, flags...)
	cluster.UseKey()
	return &bed{t: t, cluster: cluster, near: cluster.Add("near"), far: cluster.Add("far")}
}

// start returns once each gateway has a keeper.
func (b *bed) start() {
	b.t.Helper()
	for _, g := range b.cluster.Gateways {
		g.Start()
		g.StartKeeper()
	}
	for _, g := range b.cluster.Gateways {
		g.WaitKeeper()
	}
	b.cluster.WaitMembers()
}

// killBoth has both gateways dead at once, and starts them again.
func (b *bed) killBoth() {
	b.t.Helper()
	kill(b.near.Process, b.far.Process)
	b.near.Start()
	b.far.Start()
}

func kill(processes ...*harness.Process) {
	for _, p := range processes {
		p.Kill()
	}
	for _, p := range processes {
		p.Wait()
	}
}

// socket is a TCP or a Unix connection.
type socket interface {
	net.Conn
	CloseWrite() error
}

// route is a forward, and the test's listener to which it leads.
type route struct {
	t                         testing.TB
	network, service, address string
	backend                   interface {
		net.Listener
		SetDeadline(t time.Time) error
	}
}

// newRoute returns one that no gateway has been told of.
func (b *bed) newRoute(network string) *route {
	b.routes++
	r := &route{t: b.t, network: network, service: fmt.Sprint(network, b.routes)}
	var err error
	if network == "tcp" {
		r.address = harness.Address(b.t)
		r.backend, err = net.ListenTCP(network, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	} else {
		dir := harness.Dir(b.t)
		r.address = filepath.Join(dir, "forward")
		r.backend, err = net.ListenUnix(network, &net.UnixAddr{Name: filepath.Join(dir, "backend")})
	}
	noError(b.t, err)
	b.t.Cleanup(func() { _ = r.backend.Close() })
	return r
}

// addRoute gives the gateways' next boots a new route.
func (b *bed) addRoute(network string) *route {
	r := b.newRoute(network)
	b.near.Flags = append(b.near.Flags, "--forward", r.forward())
	b.far.Flags = append(b.far.Flags, "--expose", r.expose())
	return r
}

func (r *route) written(address string) string {
	if r.network == "unix" {
		return "unix:" + address
	}
	return address
}

func (r *route) forward() string { return r.written(r.address) + "=" + r.service + "@far" }
func (r *route) expose() string  { return r.service + "=" + r.written(r.backend.Addr().String()) }

func firstRelease(t testing.TB) harness.Build {
	return harness.Released(t, "0.1.0").Build(t)
}
