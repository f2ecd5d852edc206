package sim

import (
	"math/rand/v2"
	"os"
	"strconv"
	"testing"

	"github.com/seamgate/seamgate/negotiate"
)

const defaultRuns = 1000

func setting(t *testing.T, name string) (uint64, bool) {
	text, set := os.LookupEnv(name)
	value, err := strconv.ParseUint(text, 10, 64)
	if set && err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return value, set
}

// eachSeed returns nil if it only replayed one seed.
func eachSeed(t *testing.T, run func(seed uint64, seen *coverage)) *coverage {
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
	return seen
}

func simulate(t *testing.T, harsh bool) *coverage {
	seen := eachSeed(t, func(seed uint64, seen *coverage) { run(t, seed, harsh, seen) })
	if seen == nil {
		return nil
	}
	seen.require(t, commonOccurrences)
	if seen.resumes == 0 || seen.sheds == 0 || seen.directLinks == 0 || seen.succeeded == 0 || len(seen.versions) != len(negotiate.Adapters()) {
		t.Error("the runs did not cover resumes, shedding, direct links and every wire version")
	}
	return seen
}

func TestWhileAPathReturnsEverythingArrivesOnceAndInOrder(t *testing.T) {
	if seen := simulate(t, false); seen != nil && seen.notDelivered+seen.unknown > 0 {
		t.Error("operations failed")
	}
}

func TestOtherwiseEveryOperationEndsWithAnErrorThatIsTrue(t *testing.T) {
	if seen := simulate(t, true); seen != nil && (seen.notDelivered == 0 || seen.unknown == 0) {
		t.Error("the runs did not cover both kinds of error")
	}
}

func TestASeedReplays(t *testing.T) {
	for seed := range uint64(20) {
		if first, second := run(t, seed, true, newCoverage()), run(t, seed, true, newCoverage()); first.trace != second.trace {
			t.Fatalf("seed %d ran in two ways", seed)
		}
	}
}
