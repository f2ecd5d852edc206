package keeper

import (
	"cmp"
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

// setting returns the number in a variable of the environment, or else fallback.
func setting(t testing.TB, name string, fallback uint64) uint64 {
	t.Helper()
	value, err := strconv.ParseUint(cmp.Or(os.Getenv(name), strconv.FormatUint(fallback, 10)), 10, 64)
	if err != nil {
		t.Fatalf("%s must be a number: %v", name, err)
	}
	return value
}

func newSeed(t testing.TB) uint64 {
	t.Helper()
	seed := setting(t, "SEAMGATE_SEED", uint64(rand.Uint32()))
	t.Logf("SEAMGATE_SEED=%d", seed)
	return seed
}

// SEAMGATE_KILLS sets the number of SIGKILLs, and SEAMGATE_SEED the schedule.
func TestLong_KillsAtRandomInstantsLoseRepeatAndChangeNothing(t *testing.T) {
	t.Parallel()
	seed, kills := newSeed(t), int(setting(t, "SEAMGATE_KILLS", 300))
	pairs := []struct {
		name  string
		flags []string
	}{
		{"shm", nil},
		{"tcp", []string{"--transports", "tcp"}},
		{"tcp-wire1", []string{"--transports", "tcp", "--wire", "1"}},
	}
	// A pair mostly waits for a start, so a long run has more of them.
	pairs = slices.Repeat(pairs, min(1+kills/10_000, 2))
	together := harness.NewTogether(t, len(pairs))
	defer together.Wait()
	for i, pair := range pairs {
		together.Run(pair.name, func(t *testing.T) {
			b := newBed(t, pair.flags...)
			// The race detector would leave time for few kills.
			b.near.Build, b.far.Build = b.near.Build.WithoutRace(), b.far.Build.WithoutRace()
			k := &killer{bed: b, traffic: b.addTraffic(), random: rand.New(rand.NewPCG(seed, uint64(i))), counts: make(map[string]int)}
			b.start()
			k.traffic.start(seed + uint64(i))
			k.run((kills + len(pairs) - 1) / len(pairs))
		})
	}
}

// killer ends the gateways of a bed in every way, at random instants.
type killer struct {
	*bed
	traffic *traffic
	random  *rand.Rand
	// startTime is how long the last gateway took to answer.
	startTime time.Duration
	kills     int
	counts    map[string]int
}

func (k *killer) run(kills int) {
	type fault struct {
		name string
		do   func(g *harness.Gateway)
	}
	one := fault{"one gateway", func(g *harness.Gateway) { k.kill(g.Process); k.restart(g) }}
	both := fault{"both gateways", k.killBothGateways}
	recovering := fault{"during recovery", k.killDuringRecovery}
	takeover := fault{"during a takeover", k.killDuringTakeover}
	faults := []fault{
		one, one, one, one, one, one, both, both, both, both, recovering, recovering, recovering, takeover, takeover,
		{"SIGTERM", func(g *harness.Gateway) { g.Stop(syscall.SIGTERM); k.restart(g) }},
		{"SIGQUIT", func(g *harness.Gateway) { g.Crash(); k.restart(g) }},
		{"keeper", k.restartKeeper},
	}
	defer func() { k.t.Logf("%d SIGKILLs of gateways, in these rounds: %v", k.kills, k.counts) }()
	for reported := 0; k.kills < kills; {
		k.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
		for _, f := range faults {
			// Some faults meet channels that have yet to resume from the last.
			if k.random.IntN(4) > 0 {
				k.traffic.progress()
			}
			k.pauseUpTo(writePace)
			f.do(k.cluster.Gateways[k.random.IntN(2)])
			k.counts[f.name]++
		}
		if k.kills >= reported+500 {
			reported = k.kills
			k.t.Logf("%d kills so far", k.kills)
		}
	}
	k.traffic.progress()
	counts := k.traffic.finish()
	// Only a kill just after an accept may do that.
	if lost := counts[lostAtAccept]; lost > 10+k.kills/4 {
		k.t.Errorf("%d kills have cut %d new connections", k.kills, lost)
	}
	for _, g := range k.cluster.Gateways {
		waitHeld(k.t, g, 0)
	}
}

// pauseUpTo picks the instant of a fault.
func (k *killer) pauseUpTo(limit time.Duration) {
	time.Sleep(time.Duration(k.random.Float64() * float64(limit)))
}

func (k *killer) kill(processes ...*harness.Process) {
	kill(processes...)
	for _, p := range processes {
		if p.Wait().ExitCode() < 0 {
			k.kills++
		}
	}
}

func (k *killer) restart(g *harness.Gateway) {
	began := time.Now()
	g.Start()
	k.startTime = time.Since(began)
}

func (k *killer) killBothGateways(first *harness.Gateway) {
	second := k.near
	if first == k.near {
		second = k.far
	}
	k.kill(first.Process, second.Process)
	k.restart(first)
	k.restart(second)
}

func (k *killer) killDuringRecovery(g *harness.Gateway) {
	k.kill(g.Process)
	for range 1 + k.random.IntN(4) {
		g.Launch()
		k.pauseUpTo(k.startTime)
		if g.Exited() {
			k.t.Fatalf("gateway %s ended with %v", g.Node, g.Wait())
		}
		k.kill(g.Process)
	}
	k.restart(g)
}

// killDuringTakeover kills the old process, the new one or both. One that is left
// may carry on or give up, and is killed once the streams have moved.
func (k *killer) killDuringTakeover(g *harness.Gateway) {
	old := g.Process
	g.Launch("--takeover")
	both := []*harness.Process{old, g.Process}
	k.pauseUpTo(2 * k.startTime)
	k.kill([][]*harness.Process{both[:1], both[1:], both}[k.random.IntN(3)]...)
	moved := k.traffic.moved()
	harness.Eventually(k.t, "the streams to move, or both processes to end", func() error {
		if both = slices.DeleteFunc(both, (*harness.Process).Exited); len(both) == 0 {
			return nil
		}
		return moved()
	})
	k.kill(both...)
	k.restart(g)
}

func (k *killer) restartKeeper(g *harness.Gateway) {
	g.Keeper.Stop([]syscall.Signal{syscall.SIGKILL, syscall.SIGTERM}[k.random.IntN(2)])
	g.StartKeeper()
	g.WaitKeeper()
}

// waitHeld waits until the keeper has that many connections, and beside them only the
// gateway's listeners, one journal, and its own listener and connection.
func waitHeld(t testing.TB, g *harness.Gateway, connections int) {
	t.Helper()
	harness.Eventually(t, "the keeper of "+g.Node+" to hold no stray descriptor", func() error {
		want := connections + len(g.Status().Forwards) + 2
		sockets, journals := len(g.Keeper.Descriptors("socket:")), len(g.Keeper.Descriptors("/memfd:"))
		if sockets != want || journals != 1 {
			return fmt.Errorf("it has %d journals and %d sockets, want 1 and %d", journals, sockets, want)
		}
		return nil
	})
}
