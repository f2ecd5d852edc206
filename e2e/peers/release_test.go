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
}

func today(b *testing.B) release { return release{"Seamgate", harness.Today(b)} }

func lastRelease(b *testing.B) release {
	all := harness.Releases(b)
	last := all[len(all)-1]
	return release{"Seamgate " + last.Name, last.Build(b)}
}

func (r release) start(cluster *harness.Cluster, node string, flags ...string) *harness.Gateway {
	g := cluster.Add(node, flags...)
	g.Build = r.build
	g.Start()
	return g
}
