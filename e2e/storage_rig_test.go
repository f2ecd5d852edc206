package e2e

import (
	"context"
	"fmt"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/seamgate/seamgate/e2e/harness"
)

// storageSystem is an unmodified server whose traffic crosses the gateways. Its
// constructor only gives the gateways their flags.
type storageSystem interface {
	name() string
	// start launches its processes.
	start()
	// settle waits for its connections, notes what a cut would change, and
	// begins the load.
	settle()
	// done is a rising count of work that has crossed the gateways.
	done() int64
	// cut returns the evidence that a connection has been lost since settle.
	// Clients reconnect quietly, so correct data would prove nothing.
	cut() error
	// finish ends the load and checks the data.
	finish()
}

// storageRig is three nodes that carry NBD, Redis replication and etcd's peers.
type storageRig struct {
	t         *testing.T
	transport string
	cluster   *harness.Cluster
	systems   []storageSystem
}

// startStorageRig returns with every node on wire 1 and every system under load.
func startStorageRig(t *testing.T, transport string, build harness.Build) *storageRig {
	harness.Require(t, "nbdkit", "fio", "redis-server", "etcd")
	r := &storageRig{t: t, transport: transport, cluster: clusterOver(t, transport)}
	a, b, c := r.cluster.Add("a"), r.cluster.Add("b"), r.cluster.Add("c")
	r.systems = []storageSystem{newNBDDisk(t, a, b), newRedisPair(t, b, c), newEtcdCluster(t, r.cluster.Gateways)}
	for _, g := range r.cluster.Gateways {
		g.Build = build
		g.Start("--wire", "1")
	}
	r.cluster.WaitMembers()
	for _, s := range r.systems {
		s.start()
	}
	for _, s := range r.systems {
		s.settle()
	}
	r.waitLinks()
	r.progress()
	return r
}

// waitLinks waits until each pair uses the transport and its highest wire version.
func (r *storageRig) waitLinks() {
	r.t.Helper()
	for i, g := range r.cluster.Gateways {
		for _, peer := range r.cluster.Gateways[:i] {
			g.WaitLink(peer, r.transport, min(g.Status().Wire.Max, peer.Status().Wire.Max))
		}
	}
}

// progress requires that every system does new work, and that none was cut.
func (r *storageRig) progress() {
	r.t.Helper()
	// One rise could be the late report of old work.
	for range 2 {
		var before []int64
		for _, s := range r.systems {
			before = append(before, s.done())
		}
		for i, s := range r.systems {
			harness.Eventually(r.t, s.name()+" to do more work", func() error {
				done := s.done()
				if err := s.cut(); err != nil {
					r.t.Fatalf("%s lost a connection: %v", s.name(), err)
				}
				if done <= before[i] {
					return fmt.Errorf("it stands at %d", done)
				}
				return nil
			})
		}
	}
}

// carryService exposes backend on one gateway, and returns the address at which
// another forwards to it.
func carryService(t testing.TB, service, backend string, exposing, forwarding *harness.Gateway) string {
	address := harness.Address(t)
	exposing.Flags = append(exposing.Flags, "--expose", service+"="+backend)
	forwarding.Flags = append(forwarding.Flags, "--forward", address+"="+service+"@"+exposing.Node)
	return address
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

// keepDoing calls step with 0, 1, 2... at a pace that leaves the processors to
// the gateways, until it fails, the test ends, or stop is called.
func keepDoing(t testing.TB, pace time.Duration, step func(n int) error) (stop func() (steps int, err error)) {
	ctx, cancel := context.WithCancel(t.Context())
	var (
		running sync.WaitGroup
		steps   int
		err     error
	)
	running.Go(func() {
		tick := time.NewTicker(pace)
		defer tick.Stop()
		for ; ctx.Err() == nil; <-tick.C {
			if err = step(steps); err != nil {
				return
			}
			steps++
		}
	})
	return func() (int, error) {
		cancel()
		running.Wait()
		return steps, err
	}
}
