package e2e

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
)

// BenchmarkChecksum calls over a TCP link with no key, through gateways with the checksum
// and through the same source without it. They take short turns, so that a change in the
// machine's speed meets both. The cost is the median share of the rate that is lost.
func BenchmarkChecksum(b *testing.B) {
	const turns, turnTime = 40, 100 * time.Millisecond
	start := func(build harness.Build, integrity string) *client.Client {
		cluster := clusterOver(b, "tcp")
		near, far := cluster.Add("near"), cluster.Add("far")
		near.Build, far.Build = build, build
		near.Start()
		far.Start()
		far.Echo("echo")
		caller := near.Attach()
		wantEcho(b, caller, "echo@far")
		wantIntegrity(b, near, "far", integrity)
		return caller
	}
	callers := [2]*client.Client{start(harness.Today(b), admin.IntegrityCRC32C), start(harness.Today(b).WithoutChecksum(), admin.IntegrityNone)}
	for _, size := range echoSizes[1:] {
		b.Run(size.name, func(b *testing.B) {
			var rates [2][]float64
			var costs []float64
			request := noise(4, size.sizeBytes)
			for turn := range turns * b.N {
				for _, i := range []int{turn % 2, 1 - turn%2} {
					rates[i] = append(rates[i], echoBench{caller: callers[i], request: request, inFlight: size.inFlight}.rate(b, turnTime))
				}
				costs = append(costs, 100*(1-rates[0][turn]/rates[1][turn]))
			}
			median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(rates[0]), "with-calls/s")
			b.ReportMetric(median(rates[1]), "without-calls/s")
			b.ReportMetric(median(costs), "cost-%")
		})
	}
}

// rate returns the calls in each second, over about that long.
func (e echoBench) rate(b *testing.B, length time.Duration) float64 {
	var calls atomic.Int64
	start, outcomes := time.Now(), make(chan error, e.inFlight)
	for range e.inFlight {
		go func() {
			var err error
			for ; err == nil && time.Since(start) < length; calls.Add(1) {
				err = e.call()
			}
			outcomes <- err
		}()
	}
	for range e.inFlight {
		noError(b, <-outcomes)
	}
	return float64(calls.Load()) / time.Since(start).Seconds()
}
