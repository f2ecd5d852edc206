package sim

import (
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/seamgate/seamgate/negotiate"
)

// How many schedules a test tries. Only the long ones are enough to be sure of every kind of fault.
const quickRuns, longPeerRuns, longDataRuns = 25, 1000, 400

func setting(t *testing.T, name string) (uint64, bool) {
	text, set := os.LookupEnv(name)
	value, err := strconv.ParseUint(text, 10, 64)
	if set && err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return value, set
}

// eachSeed returns nil if it tried too few seeds to require any coverage.
func eachSeed(t *testing.T, defaultRuns uint64, run func(seed uint64, seen *coverage)) *coverage {
	t.Parallel()
	seen := newCoverage()
	if seed, set := setting(t, "SEAMGATE_SEED"); set {
		seen.replaying = true
		run(seed, seen)
		return nil
	}
	runs, set := setting(t, "SEAMGATE_RUNS")
	if !set {
		runs = defaultRuns
	}
	first := uint64(rand.Uint32())
	t.Logf("%d seeds from %d", runs, first)
	for i := range runs {
		run(first+i, seen)
	}
	t.Logf("%+v", *seen)
	if runs < defaultRuns || runs <= quickRuns {
		return nil
	}
	return seen
}

func simulate(t *testing.T, runs uint64, r rules, required ...occurrence) *coverage {
	seen := eachSeed(t, runs, func(seed uint64, seen *coverage) { run(t, seed, r, seen) })
	if seen == nil {
		return nil
	}
	seen.require(t, slices.Concat(commonOccurrences, required))
	if seen.resumes == 0 || seen.sheds == 0 || seen.directLinks == 0 || seen.succeeded == 0 || len(seen.versions) != len(negotiate.Adapters()) {
		t.Error("the runs did not cover resumes, shedding, direct links and every wire version")
	}
	return seen
}

var (
	steadyRules   = rules{}
	handoverRules = rules{replacing: true}
	harshRules    = rules{replacing: true, harsh: true}
)

func TestAFewSchedulesOfEachWorld(t *testing.T) {
	t.Parallel()
	t.Run("peers", func(t *testing.T) {
		eachSeed(t, quickRuns, func(seed uint64, seen *coverage) { runPeers(t, seed, seen) })
	})
	t.Run("steady", func(t *testing.T) { simulate(t, quickRuns, steadyRules) })
	t.Run("handover", func(t *testing.T) { simulate(t, quickRuns, handoverRules) })
	t.Run("harsh", func(t *testing.T) { simulate(t, quickRuns, harshRules) })
}

func TestLong_WhileAPathReturnsEverythingArrivesOnceAndInOrder(t *testing.T) {
	if seen := simulate(t, longDataRuns, steadyRules); seen != nil && seen.notDelivered+seen.unknown > 0 {
		t.Error("operations failed")
	}
}

func TestLong_WhileASuccessorComesEverythingArrivesOnceAndInOrder(t *testing.T) {
	seen := simulate(t, longDataRuns, handoverRules, handoverOccurrences...)
	// A wipe, or a Close that ran out of time, excuses some failures. They must not become the rule.
	if seen != nil && seen.notDelivered+seen.unknown > seen.succeeded/10 {
		t.Error("too many failures were excused")
	}
}

func TestLong_OtherwiseEveryOperationEndsWithAnErrorThatIsTrue(t *testing.T) {
	seen := simulate(t, longDataRuns, harshRules, deathOccurrences...)
	if seen != nil && (seen.notDelivered == 0 || seen.unknown == 0) {
		t.Error("the runs did not cover both kinds of error")
	}
}

func TestASeedReplays(t *testing.T) {
	for seed := range uint64(8) {
		if first, second := run(t, seed, harshRules, newCoverage()), run(t, seed, harshRules, newCoverage()); first.trace != second.trace {
			t.Fatalf("seed %d ran in two ways", seed)
		}
	}
}
