package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/bench"
)

func echoPair(b *testing.B) (near, far *harness.Gateway, service *harness.Process) {
	cluster := clusterOver(b, "tcp")
	near, far = cluster.Start("near"), cluster.Start("far")
	cluster.WaitMembers()
	return near, far, far.Echo("echo")
}

// BenchmarkSmallCallsBesideALargeOne times 64 B calls while the same client has
// 64 MiB calls to the same service in flight, one after another.
func BenchmarkSmallCallsBesideALargeOne(b *testing.B) {
	near, _, _ := echoPair(b)
	caller, large, reply := near.Attach(), noise(1, client.MaxMessageBytes), noise(2, client.MaxMessageBytes)
	var took []time.Duration
	for b.Loop() {
		done := make(chan error, 1)
		go func() {
			_, err := caller.CallInto(context.Background(), "echo@far", large, reply)
			done <- err
		}()
		for len(done) == 0 {
			start := time.Now()
			_, err := caller.Call(context.Background(), "echo@far", large[:64])
			noError(b, err)
			took = append(took, time.Since(start))
		}
		noError(b, <-done)
	}
	slices.Sort(took)
	b.ReportMetric(took[len(took)/2].Seconds()*1e3, "p50-ms")
	b.ReportMetric(took[len(took)*99/100].Seconds()*1e3, "p99-ms")
}

// BenchmarkCostForEachByte makes one call at a time, of rising size.
func BenchmarkCostForEachByte(b *testing.B) {
	near, _, _ := echoPair(b)
	caller, request, reply := near.Attach(), noise(1, client.MaxMessageBytes), noise(2, client.MaxMessageBytes)
	for _, mebibytes := range []int{1, 8, 64} {
		b.Run(fmt.Sprint(mebibytes, "MiB"), func(b *testing.B) {
			call := func() {
				_, err := caller.CallInto(context.Background(), "echo@far", request[:mebibytes<<20], reply)
				noError(b, err)
			}
			call() // the service's first buffer of a size is fresh memory
			b.SetBytes(int64(mebibytes) << 20)
			for b.Loop() {
				call()
			}
		})
	}
}

// BenchmarkCostForEachMessage opens ever more channels, and spreads 64 calls in
// flight over ten of them, and over all.
func BenchmarkCostForEachMessage(b *testing.B) {
	near, far, _ := echoPair(b)
	caller, service := near.Attach(), far.Attach()
	var targets []string
	for _, channels := range []int{10, 100, 1000} {
		for len(targets) < channels {
			name := fmt.Sprint("echo", len(targets))
			noError(b, service.Handle(name, func(_ context.Context, msg []byte) ([]byte, error) { return msg, nil }))
			targets = append(targets, name+"@far")
			wantEcho(b, caller, name+"@far")
		}
		b.Run(fmt.Sprint(channels, "open/10busy"), func(b *testing.B) { callInTurn(b, caller, targets[:10]) })
		if channels > 10 {
			b.Run(fmt.Sprint(channels, "open/all-busy"), func(b *testing.B) { callInTurn(b, caller, targets) })
		}
	}
}

func callInTurn(b *testing.B, caller *client.Client, targets []string) {
	var calls [64]client.Pending
	var replies [len(calls)][64]byte
	request := noise(1, 64)
	for i := range b.N + len(calls) {
		slot := i % len(calls)
		if i >= len(calls) {
			if _, err := calls[slot].Wait(); err != nil {
				b.Fatal(err)
			}
		}
		if i < b.N {
			caller.Start(context.Background(), &calls[slot], targets[i%len(targets)], request, replies[slot][:])
		}
	}
}

// BenchmarkCallerAllocations counts what a call allocates in the caller's process.
func BenchmarkCallerAllocations(b *testing.B) {
	near, _, _ := echoPair(b)
	caller, request, reply := near.Attach(), noise(1, 4<<10), noise(2, 4<<10)
	wantEcho(b, caller, "echo@far")
	b.ReportAllocs()
	for b.Loop() {
		if _, err := caller.CallInto(context.Background(), "echo@far", request, reply); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkMoreProcessesThanCores shares 64 calls in flight among ever more callers.
func BenchmarkMoreProcessesThanCores(b *testing.B) {
	near, _, _ := echoPair(b)
	var alone float64
	for _, processes := range []int{1, 4, 16} {
		b.Run(fmt.Sprint(processes, "callers"), func(b *testing.B) {
			results := make([][]byte, processes)
			var callers sync.WaitGroup
			for i := range results {
				cmd := near.Command("bench", "echo@far", "--json", "--size", "4KiB", "--duration", "2s", "--inflight", fmt.Sprint(64/processes))
				callers.Go(func() { results[i], _ = cmd.Output() }) // a failure leaves no JSON
			}
			callers.Wait()
			rate := 0.0
			for _, result := range results {
				var r bench.Result
				noError(b, json.Unmarshal(result, &r))
				rate += r.CallsPerSecond
			}
			if processes == 1 {
				alone = rate
			}
			b.ReportMetric(rate, "calls/s")
			b.ReportMetric(rate/alone, "×one-caller")
		})
	}
}

// BenchmarkIdle measures processes that have links and channels, and no traffic.
func BenchmarkIdle(b *testing.B) {
	near, far, service := echoPair(b)
	wantEcho(b, near.Attach(), "echo@far")
	wantEcho(b, far.Attach(), "echo")
	waitDirect(far, 2)
	gatewayBefore, serviceBefore, start := far.CPUTime(), service.CPUTime(), time.Now()
	time.Sleep(10 * time.Second)
	percent := 100 / time.Since(start).Seconds()
	b.ReportMetric((far.CPUTime()-gatewayBefore).Seconds()*percent, "gateway-%core")
	b.ReportMetric((service.CPUTime()-serviceBefore).Seconds()*percent, "client-%core")
}
