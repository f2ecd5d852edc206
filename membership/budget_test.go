package membership

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/seamgate/seamgate/internal/testwait"
)

func withoutRefill(_ *Config, tune *tuning) { tune.repair = never }

// joinsMade counts the joins that the boot has begun.
func (n *node) joinsMade() uint64 {
	n.transport.joins.mu.Lock()
	defer n.transport.joins.mu.Unlock()
	return n.transport.joins.issued
}

// starvedPort accepts connections and never answers. It returns its address.
func starvedPort(t *testing.T, dials *atomic.Int64) netip.AddrPort {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			dials.Add(1)
			go func() {
				defer conn.Close()
				_, _ = io.Copy(io.Discard, conn)
			}()
		}
	}()
	return netip.MustParseAddrPort(listener.Addr().String())
}

func TestTheRepairBudgetAllowsABurstAndThenItsRate(t *testing.T) {
	budget, start, taken := repairBudget{period: defaultTuning().repair}, time.Now(), 0
	for at := time.Duration(0); at <= time.Minute; at += time.Millisecond {
		if budget.take(start.Add(at)) {
			taken++
		}
	}
	if taken != 8+30 {
		t.Errorf("%d repairs began in a minute", taken)
	}
}

func TestProbesThatGetNoAnswerInTimeStartNoJoin(t *testing.T) {
	t.Parallel()
	a := boot(t, "a", detecting)
	// b answers by TCP alone, so each probe misses its first deadline.
	b := boot(t, "b", func(c *Config, _ *tuning) { c.Packets = newPort(t).packets })
	a.Introduce(b.port.address)
	converge(t, a, b)
	joins, pings := a.joinsMade(), b.port.accepted.Load()
	died := func() bool { return len(a.history(b)) > 1 } // on a loaded machine; it is then sought
	testwait.Until(t, "ten probes have fallen back on TCP", func() bool { return b.port.accepted.Load() >= pings+10 })
	if joins = a.joinsMade() - joins; joins > 0 && !died() {
		t.Errorf("the probes started %d joins", joins)
	}
}

func TestAllWaysToAJoinShareOneBudgetWhileMembersAreStarved(t *testing.T) {
	t.Parallel()
	const members = 30
	for name, test := range map[string]struct {
		free  int64
		begin func(*node, []netip.AddrPort)
	}{
		"taken for dead": {0, func(a *node, all []netip.AddrPort) {
			for i, address := range all {
				a.seekLost(fmt.Sprint("n", i), address, Dead)
			}
		}},
		"heard by a boot that knows nobody": {0, func(a *node, all []netip.AddrPort) {
			for _, address := range all {
				a.heard(address, must(a.keys.sealPacket([]byte{0})))
			}
		}},
		"introduced": {members, func(a *node, all []netip.AddrPort) {
			for _, address := range all {
				a.Introduce(address.String())
			}
		}},
		"seeds": {members, func(a *node, all []netip.AddrPort) {
			var seeds []string
			for _, address := range all {
				seeds = append(seeds, address.String())
			}
			a.SetSeeds(seeds)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := boot(t, "a", withoutRefill, func(_ *Config, tune *tuning) { tune.step = 500 * time.Millisecond })
			var dials atomic.Int64
			var all []netip.AddrPort
			for range members {
				all = append(all, starvedPort(t, &dials))
			}
			test.begin(a, all)
			testwait.Until(t, "the budget is spent", func() bool { return dials.Load() >= test.free+repairBurst })
			// Fresh introductions still pass, and serve as a clock: each takes a whole step.
			var ticks atomic.Int64
			for i := range int64(2) {
				clock := starvedPort(t, &ticks)
				a.Introduce(clock.String())
				testwait.Until(t, "an introduction is over", func() bool { return ticks.Load() > i && !a.pending.has(clock) })
			}
			if got := dials.Load(); got != test.free+repairBurst {
				t.Errorf("%d dials to %d starved members, want %d", got, members, test.free+repairBurst)
			}
		})
	}
}

func TestARestartIsFoundWithTheBudgetSpent(t *testing.T) {
	t.Parallel()
	a := boot(t, "a", withoutRefill)
	b := boot(t, "b", seededBy(a.port.address))
	converge(t, a, b)
	for a.repairs.take(time.Now()) {
	}
	b.port.cluster.Store(nil) // a join that found it still leaving would make the next one a repair
	b.Leave()
	a.await(t, b, Left)
	before := b.port.accepted.Load()
	testwait.Until(t, "a has tried in vain", func() bool { return b.port.accepted.Load() >= before+3 })
	converge(t, a, b.port.boot(t, "b"))
}

func TestJoinsOfVacantAddressesLeaveTheBudgetWhole(t *testing.T) {
	t.Parallel()
	a := boot(t, "a", withoutRefill)
	for _, outcome := range []error{io.EOF, &net.OpError{Op: "dial", Err: errors.New("no route")}} {
		for range 2 * repairBurst {
			joins := attempts{occupied: true}
			if err := joins.try(a.Cluster, func() error { return outcome }); !errors.Is(err, outcome) || joins.occupied {
				t.Fatalf("after %v: %v, %+v", outcome, err, joins)
			}
		}
	}
}

func TestADialThatTimesOutDuringAStallDoesNotShowAnAddressVacant(t *testing.T) {
	t.Parallel()
	a := boot(t, "a")
	converge(t, a, boot(t, "b", seededBy(a.port.address)))
	for _, stalls := range []bool{false, true} {
		var joins attempts
		_ = joins.try(a.Cluster, func() error {
			if stalls {
				a.stall(time.Now().Add(never))
			}
			return &net.OpError{Op: "dial", Err: os.ErrDeadlineExceeded}
		})
		if joins.occupied != stalls {
			t.Errorf("with a stall %t, the next join is a repair: %t", stalls, joins.occupied)
		}
	}
}
