package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/seamgate/seamgate/e2e/harness"
)

type soak struct {
	t       *testing.T
	network *harness.Network
	cluster *harness.Cluster
	load    harness.Load
	streams *soakStreams
	flags   [][]string // of each node, but for --wire
	// proxies flip bits, in a cluster that has no key.
	proxies []*harness.Proxy
}

// SEAMGATE_SOAK sets the duration, and SEAMGATE_SEED the schedule.
func TestLong_SoakAMixOfFaultsLosesNothing(t *testing.T) {
	duration, seed := time.Minute, uint64(rand.Uint32())
	var err error
	if text := os.Getenv("SEAMGATE_SOAK"); text != "" {
		duration, err = time.ParseDuration(text)
		noError(t, err)
	}
	if text := os.Getenv("SEAMGATE_SEED"); text != "" {
		seed, err = strconv.ParseUint(text, 10, 64)
		noError(t, err)
	}
	t.Logf("to repeat this schedule: make soak SEED=%d SOAKTIME=%v", seed, duration)

	t.Run("with a key", func(t *testing.T) {
		t.Parallel()
		plan := newSoakPlan(seed)
		newSoak(t, plan.wires, true).run(plan, duration)
	})
	t.Run("with no key and flipped bits", func(t *testing.T) {
		t.Parallel()
		plan := newSteadySoakPlan(seed)
		s := newSoak(t, plan.wires, false)
		for i, p := range s.proxies {
			p.Flip(seed+uint64(i), soakFlipBytes)
		}
		s.run(plan, duration)
	})
}

func (s *soak) run(plan *soakPlan, duration time.Duration) {
	t := s.t
	counts := make(map[soakKind]int)
	for start := time.Now(); time.Since(start) < duration || len(counts) < len(soakKinds); {
		round := plan.next()
		t.Logf("%s  %v", time.Now().Format(time.TimeOnly), round)
		for _, f := range round {
			counts[f.kind]++
		}
		if recovery := s.play(round); recovery > 5*time.Second {
			t.Logf("          recovered in %v", recovery.Round(time.Millisecond))
		}
	}
	if len(s.proxies) > 0 {
		s.endFlips()
		s.load.Progress()
	}
	s.load.Finish()
	s.wantHighestSharedVersions(plan.wires)
	t.Logf("faults: %v; %d packets dropped; forwarded sockets lived through %d takeovers",
		counts, s.network.DroppedPackets(), s.streams.takeovers)
}

func newSoak(t *testing.T, wires []string, keyed bool) *soak {
	s := &soak{t: t, network: harness.NewNetwork(t), cluster: harness.NewCluster(t), streams: newSoakStreams(t)}
	if keyed {
		s.cluster.UseKey()
	} else {
		s.cluster.Flags = append(s.cluster.Flags, "--insecure")
	}
	for node, wire := range wires {
		g := s.cluster.Add(soakName(node))
		g.MoveTo(s.network.AddHost())
		if !keyed {
			s.proxies = append(s.proxies, g.Proxy())
		}
		// Between two of the nodes a partition cuts gossip, and leaves the link.
		transports := "tcp"
		if node < 2 {
			transports = "shm,tcp"
		}
		s.flags = append(s.flags, append(s.streams.flags(node), "--transports", transports))
		s.setWire(node, wire)
	}
	for _, g := range s.cluster.Gateways {
		g.Start()
	}
	s.cluster.WaitMembers()
	s.load = s.cluster.Load("-rest", "100ms")
	return s
}

func (s *soak) setWire(node int, wire string) {
	s.cluster.Gateways[node].Flags = slices.Concat(s.flags[node], []string{"--wire", wire})
}

// play returns how long the cluster took, from the last heal, to be whole again.
func (s *soak) play(round soakRound) time.Duration {
	s.streams.connect()
	var heals []func()
	for _, f := range round {
		s.streams.send()
		heals = append(heals, s.inject(f))
		s.streams.send()
		time.Sleep(f.hold) // the fault's length, not a wait for an outcome
	}
	for _, heal := range heals {
		heal()
	}
	healed := time.Now()
	s.load.Progress()
	s.streams.check()
	s.cluster.WaitMembers()
	return time.Since(healed)
}

func (s *soak) inject(f soakFault) (heal func()) {
	g, other := s.cluster.Gateways[f.node], s.cluster.Gateways[f.other]
	switch f.kind {
	case soakKill:
		g.Stop(syscall.SIGKILL)
		s.streams.forget(f.node)
		return func() { g.Start() }
	case soakStop:
		return s.suspend(g.Process)
	case soakStopService:
		return s.suspend(s.load[f.node].Process)
	case soakTakeover:
		old := g.Process
		g.Start("--takeover")
		if state := old.Wait(); !state.Success() {
			s.t.Fatalf("the gateway that was taken over ended with %v", state)
		}
		s.streams.takeovers++
	case soakRewire:
		s.streams.forget(f.node)
		s.setWire(f.node, f.wire)
		g.Restart(syscall.SIGTERM)
	case soakPartition:
		var rest []*harness.Host
		for _, peer := range s.cluster.Gateways {
			if peer != g && peer != other {
				rest = append(rest, peer.Host)
			}
		}
		return s.drop(func() { s.network.Partition([]*harness.Host{g.Host, other.Host}, rest) })
	case soakOneWay:
		return s.drop(func() { s.network.Block(g.Host, other.Host) })
	case soakLoss:
		return s.drop(func() { s.network.Lose(f.percent) })
	}
	return func() {}
}

func (s *soak) suspend(p *harness.Process) (heal func()) {
	p.Signal(syscall.SIGSTOP)
	harness.Eventually(s.t, "the process to stop", func() error {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
		noError(s.t, err)
		return harness.Mentions(string(status), "T (stopped)")
	})
	return func() { p.Signal(syscall.SIGCONT) }
}

// drop returns once the rule has bitten.
func (s *soak) drop(rule func()) (heal func()) {
	before := s.network.DroppedPackets()
	rule()
	harness.Eventually(s.t, "a dropped packet", func() error {
		if s.network.DroppedPackets() == before {
			return fmt.Errorf("the count stays at %d", before)
		}
		return nil
	})
	return s.network.Heal
}

func (s *soak) wantHighestSharedVersions(wires []string) {
	for i, g := range s.cluster.Gateways {
		for j, peer := range s.cluster.Gateways[:i] {
			version, transport := 2, "tcp"
			if wires[i] == "1" || wires[j] == "1" {
				version = 1
			}
			if i < 2 {
				transport = "shm"
			}
			g.WaitLink(peer, transport, version)
		}
	}
}
