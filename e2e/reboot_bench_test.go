package e2e

import (
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/seamgate/seamgate/client"
)

// BenchmarkFirstCallAfterAReboot kills a node's gateway and service, wipes its
// run directory and starts both again. It times the first call, made the moment
// that the service is up: by a client that has called it before, and by a new
// one. They take turns, since whoever calls first pays for the link. It fails if
// the medians differ more than threefold.
func BenchmarkFirstCallAfterAReboot(b *testing.B) {
	const rounds = 15
	cluster := clusterOver(b, "tcp")
	cluster.UseKey()
	near, far := cluster.Start("a"), cluster.Start("b")
	cluster.WaitMembers()
	echo, veteran := far.Echo("echo"), near.Attach()
	firstCall := func(caller *client.Client) time.Duration {
		wantEcho(b, veteran, "echo@b")
		far.Stop(syscall.SIGKILL)
		echo.Stop(syscall.SIGKILL)
		noError(b, os.RemoveAll(far.Dir))
		far.Start()
		echo = far.Echo("echo")
		start := time.Now()
		wantEcho(b, caller, "echo@b")
		return time.Since(start)
	}
	var longLived, fresh []time.Duration
	for b.Loop() {
		for range rounds {
			newcomer := near.Attach()
			longLived, fresh = append(longLived, firstCall(veteran)), append(fresh, firstCall(newcomer))
			noError(b, newcomer.Close())
		}
	}
	b.ReportMetric(0, "ns/op")
	median := func(name string, took []time.Duration) float64 {
		slices.Sort(took)
		b.ReportMetric(took[len(took)/2].Seconds()*1e3, name+"-p50-ms")
		b.ReportMetric(took[len(took)-1].Seconds()*1e3, name+"-max-ms")
		return took[len(took)/2].Seconds()
	}
	ratio := median("long-lived", longLived) / median("new", fresh)
	if b.ReportMetric(ratio, "ratio"); ratio > 3 {
		b.Errorf("a long-lived client's first call takes %.1f times as long as a new client's; the target is 3", ratio)
	}
}
