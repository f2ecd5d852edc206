package e2e

import (
	"slices"
	"syscall"
	"testing"
	"time"
)

const (
	relinkTarget    = time.Second
	firstCallTarget = 50 * time.Millisecond
)

// BenchmarkSilentRestart times how long after the start of a node's new process
// both peers have replaced their stale links, and then each peer's first call.
// It looks at status by polling, so the first figure is an upper bound.
func BenchmarkSilentRestart(b *testing.B) {
	for _, place := range []string{"same address", "new address"} {
		b.Run(place, func(b *testing.B) {
			s := newSilentRig(b)
			var relinks, firstCalls []time.Duration
			for b.Loop() {
				s.linkAndFallSilent()
				s.powerOff(silentPlaces[place])

				start := time.Now()
				s.victim.Start()
				for _, peer := range s.peers {
					peer.WaitLink(s.victim, "tcp", 2)
				}
				relinks = append(relinks, time.Since(start))

				echo := s.victim.Echo("echo")
				for _, peer := range s.peers {
					caller := peer.Attach()
					start := time.Now()
					wantEcho(b, caller, "echo@victim")
					firstCalls = append(firstCalls, time.Since(start))
					noError(b, caller.Close())
				}
				echo.Stop(syscall.SIGTERM)
			}
			b.ReportMetric(0, "ns/op") // mostly the making of namespaces
			reportAgainstTarget(b, "relink", relinks, relinkTarget)
			reportAgainstTarget(b, "first-call", firstCalls, firstCallTarget)
		})
	}
}

func reportAgainstTarget(b *testing.B, name string, took []time.Duration, target time.Duration) {
	slices.Sort(took)
	median, worst := took[len(took)/2], took[len(took)-1]
	b.ReportMetric(median.Seconds()*1e3, name+"-p50-ms")
	b.ReportMetric(worst.Seconds()*1e3, name+"-max-ms")
	if worst > target {
		b.Errorf("%s took up to %v (median %v); the target is %v", name, worst, median, target)
	}
}
