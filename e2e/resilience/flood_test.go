package resilience

import (
	"fmt"
	"os/exec"
	"strconv"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
)

// floodMessageBytes is the size of every message of e2e/internal/flood.
const floodMessageBytes = 64 << 10

// flood is many senders on node a, and their services on node b. Each client
// sends to each service, first warm messages by itself and then count with all others.
type flood struct {
	clients, services int
	warm, count       int
	// The --memory of nodes a and b.
	memoryBytes [2]int64
}

func (f flood) String() string { return fmt.Sprintf("%d senders", f.senders()) }

func (f flood) senders() int { return f.clients * f.services }

func (f flood) bytes() int64 { return int64(f.senders() * f.count * floodMessageBytes) }

// floodRig is a flood that is ready to break. Nothing in it runs with the race
// detector, whose own memory would hide the gateway's.
type floodRig struct {
	flood
	t             testing.TB
	a, b          *harness.Gateway
	toA, toB      *harness.Proxy
	sink, senders *harness.Process
}

// prepare puts the gateways behind proxies only if the link is to be throttled.
func (f flood) prepare(t testing.TB, proxied bool) *floodRig {
	build := harness.Today(t).WithoutRace()
	program := build.Program(t, "./e2e/internal/flood")
	cluster := tcpCluster(t)
	r := &floodRig{flood: f, t: t, a: cluster.Add("a"), b: cluster.Add("b")}
	if proxied {
		r.toA, r.toB = r.a.Proxy(), r.b.Proxy()
	}
	for i, g := range cluster.Gateways {
		g.Build = build
		g.Start("--memory", fmt.Sprintf("%dMiB", f.memoryBytes[i]>>20))
	}
	cluster.WaitMembers()

	services := "-services=" + strconv.Itoa(f.services)
	r.sink = harness.Start(t, "sink", exec.Command(program, "-dir", r.b.Dir, services))
	r.b.WaitService("sink" + strconv.Itoa(f.services-1))
	r.senders = harness.Start(t, "senders", exec.Command(program, "-dir", r.a.Dir, services, "-node=b",
		"-clients="+strconv.Itoa(f.clients), "-warm="+strconv.Itoa(f.warm), "-count="+strconv.Itoa(f.count)))
	harness.Eventually(t, "the senders to warm up", func() error {
		if r.senders.Exited() {
			t.Fatalf("the senders ended with %v", r.senders.Wait())
		}
		return harness.Mentions(r.senders.Log(), "warm\n")
	})
	return r
}

func (r *floodRig) begin() { r.senders.Signal(syscall.SIGUSR1) }

// finish waits for the senders, and checks that all arrived once and in order.
func (r *floodRig) finish() {
	r.t.Helper()
	if state := r.senders.Wait(); !state.Success() {
		r.t.Fatalf("the senders ended with %v", state)
	}
	counts, err := r.b.Attach().Call(harness.Context(r.t), "sink0", nil)
	noError(r.t, err)
	if want := fmt.Sprintf("%d right, 0 wrong", r.flood.senders()*(r.warm+r.count)); string(counts) != want {
		r.t.Fatalf("the service counts %s, want %s", counts, want)
	}
}

// fullest returns the most that a gateway has occupied and its --memory, for the
// one that came closer. Neither may have gone beyond.
func (r *floodRig) fullest() (peakBytes, memoryBytes int64) {
	r.t.Helper()
	for i, g := range []*harness.Gateway{r.a, r.b} {
		peak, memory := g.PeakResidentBytes(), r.memoryBytes[i]
		if peak > memory {
			r.t.Errorf("node %s grew to %.1f MiB, with --memory at %.0f", g.Node, mebibytes(peak), mebibytes(memory))
		}
		if i == 0 || peak*memoryBytes > peakBytes*memory {
			peakBytes, memoryBytes = peak, memory
		}
	}
	return peakBytes, memoryBytes
}
