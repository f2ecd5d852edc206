package peers

import (
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
)

// release is a Seamgate to measure. The last released one runs beside today's in
// each row, so that a slowdown shows in the same run.
type release struct {
	name  string
	build harness.Build
	// keeps says that its gateways can have keepers.
	keeps bool
}

func today(b *testing.B) release {
	return release{name: "Seamgate", build: harness.Today(b), keeps: true}
}

func lastRelease(b *testing.B) release {
	all := harness.Releases(b)
	last := all[len(all)-1]
	return release{name: "Seamgate " + last.Name, build: last.Build(b)}
}

func (r release) start(cluster *harness.Cluster, node string, flags ...string) *harness.Gateway {
	g := cluster.Add(node, flags...)
	g.Build = r.build
	g.Start()
	return g
}
