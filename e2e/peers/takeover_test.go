package peers

import (
	"fmt"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
)

// pauseTakeovers is how many make one run, of the near and the far gateway in turn.
const pauseTakeovers = 4

// BenchmarkTakeoverPause gives the longest round trip on any connection while one of its two gateways is upgraded.
func BenchmarkTakeoverPause(b *testing.B) {
	for _, connections := range []int{100, 5000} {
		b.Run(fmt.Sprint(connections), func(b *testing.B) {
			race(b, fmt.Sprintf("a takeover's pause with %d connections", connections), "ms",
				today(b).upgrader(b, connections), lastRelease(b).upgrader(b, connections))
		})
	}
}

// upgrader has gateways of its own for each run, since their load would disturb another contender's.
func (r release) upgrader(b *testing.B, connections int) contender {
	return contender{name: r.name, run: func() (s sample) {
		b.Run(r.name, func(b *testing.B) { s = sample{figure: r.meanPauseMillis(b, connections), operations: pauseTakeovers} })
		return s
	}}
}

func (r release) meanPauseMillis(b *testing.B, connections int) (mean float64) {
	cluster, address := harness.NewCluster(b, "--transports", "tcp"), harness.Address(b)
	cluster.UseKey()
	near, far := r.start(cluster, "near", "--forward", address+"=echo@far"), r.start(cluster, "far", "--expose", "echo="+harness.StartByteEcho(b))
	if r.keeps {
		startKeeper(b, near)
		startKeeper(b, far)
	}
	cluster.WaitMembers()
	load := harness.StartPingLoad(b, address, connections)
	for i := range pauseTakeovers {
		near.WaitLink(far, "tcp", near.Status().Wire.Max)
		load.LongestSinceLast()
		g := cluster.Gateways[i%2]
		harness.Output(b, g.Command("upgrade", "--binary", g.Build.Seamgate(b)))
		pause := load.LongestSinceLast()
		b.Logf("%s paused for %v", g.Node, pause)
		mean += pause.Seconds() * 1e3 / pauseTakeovers
	}
	b.ReportMetric(0, "ns/op")
	return mean
}
