package e2e

import (
	"slices"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
)

func TestAClusterRollsFromTheLastReleaseToTodayAndBack(t *testing.T) {
	t.Parallel()
	releases := harness.Releases(t)
	rollsFrom(t, releases[len(releases)-1], mainRolls)
}

func TestLong_AClusterRollsFromEachOldReleaseToTodayAndBack(t *testing.T) {
	t.Parallel()
	releases := harness.Releases(t)
	last := len(releases) - 1
	for _, release := range releases[:last] {
		rollsFrom(t, release, slices.Concat(mainRolls, otherRolls))
	}
	rollsFrom(t, releases[last], otherRolls)
}

func rollsFrom(t *testing.T, release harness.Release, kinds []rollKind) {
	t.Run(release.Name, func(t *testing.T) {
		t.Parallel()
		eachRoll(t, kinds, func(t *testing.T, r *roll) { rollFromRelease(t, r, release.Build(t)) })
	})
}

// The services live through the whole roll, and every other one is built on the
// old library. So each library meets each gateway, and the other library.
func rollFromRelease(t *testing.T, r *roll, old harness.Build) {
	today := harness.Today(t)
	library := func(g *harness.Gateway) harness.Build {
		return []harness.Build{old, today}[slices.Index(rollNodes, g.Node)%2]
	}
	checkBuilds := func(g *harness.Gateway, s admin.Status) {
		t.Helper()
		if (s.Release == old.Name) != (g.Build == old) || len(s.Clients) != 1 || (s.Clients[0].Release == old.Name) != (library(g) == old) {
			t.Fatalf("%s should be of build %s and its service of %s, but it is release %s with the clients %+v",
				g.Node, g.Build.Name, library(g).Name, s.Release, s.Clients)
		}
	}

	for _, node := range rollNodes {
		g := r.cluster.Add(node)
		g.Build = old
		g.Start()
	}
	r.begin(harness.AllPairs(r.cluster.Gateways, library, rollLoad...))
	for _, g := range r.cluster.Gateways {
		checkBuilds(g, g.Status())
	}
	oldWire, newWire := r.cluster.Gateways[0].Status().Wire.Max, 0
	for _, build := range []harness.Build{today, old} {
		for _, g := range r.cluster.Gateways {
			g.Build = build
			status := r.restart(g)
			checkBuilds(g, status)
			newWire = max(newWire, status.Wire.Max)
		}
	}
	r.load.Finish()
	if newWire > oldWire && r.mixedSteps == 0 {
		t.Errorf("wire %d and wire %d were never in use at once", oldWire, newWire)
	}
}
