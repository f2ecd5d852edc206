package resilience

import (
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
)

const (
	slowLinkBytesPerSecond = 40 << 20
	maxReplayedShare       = 0.05
)

// The second of each is ten times the first in senders. All send more than
// the gateway with the full queue could hold.
var (
	stoppedServiceFloods = []flood{
		{clients: 64, services: 1, warm: 48, count: 32, memoryBytes: [2]int64{256 << 20, 48 << 20}},
		{clients: 64, services: 10, warm: 8, count: 4, memoryBytes: [2]int64{256 << 20, 48 << 20}},
	}
	slowLinkFloods = []flood{
		{clients: 100, services: 1, warm: 1, count: 24, memoryBytes: [2]int64{96 << 20, 96 << 20}},
		{clients: 100, services: 10, warm: 1, count: 3, memoryBytes: [2]int64{96 << 20, 96 << 20}},
	}
)

// floodFigures is what a flood cost.
type floodFigures struct {
	peakBytes, memoryBytes int64
	replayedShare          float64
	sheds                  uint64
}

func (r *floodRig) figures(before admin.Overload) floodFigures {
	a, b := r.a.Status().Overload, r.b.Status().Overload
	f := floodFigures{
		sheds:         a.Sheds + b.Sheds,
		replayedShare: float64(a.OfferedBytes-before.OfferedBytes)/float64(r.bytes()) - 1,
	}
	f.peakBytes, f.memoryBytes = r.fullest()
	r.t.Logf("%v sent %.0f MiB, and %.2f%% more in replays and headers after %d sheds; a gateway held up to %.1f of its %.0f MiB",
		r.flood, mebibytes(r.bytes()), 100*f.replayedShare, f.sheds, mebibytes(f.peakBytes), mebibytes(f.memoryBytes))
	return f
}

func floodAStoppedService(t testing.TB, f flood) floodFigures {
	r := f.prepare(t, false)
	neighbours := harness.AllPairs([]*harness.Gateway{r.a, r.b}, func(g *harness.Gateway) harness.Build { return g.Build }, "-max-size", "20000")
	before := r.a.Status().Overload

	r.sink.Signal(syscall.SIGSTOP)
	r.begin()
	r.b.WaitStatus("the stopped service's queue to overflow", func(s admin.Status) error {
		return unless(s.Overload.Sheds > 0, "nothing has been shed")
	})
	// The senders have stalled when a round of the neighbours is all that passes.
	harness.Eventually(t, "the senders to stall", func() error {
		offeredBytes := r.b.Status().Overload.OfferedBytes
		neighbours.Progress()
		offeredBytes = r.b.Status().Overload.OfferedBytes - offeredBytes
		return unless(offeredBytes < 2<<20, "%d more bytes came", offeredBytes)
	})
	neighbours.Finish()
	if r.senders.Exited() {
		t.Fatalf("the senders ended with %v while their service was stopped", r.senders.Wait())
	}
	r.sink.Signal(syscall.SIGCONT)
	r.finish()
	return r.figures(before)
}

func floodASlowLink(t testing.TB, f flood) floodFigures {
	r := f.prepare(t, true)
	before := r.a.Status().Overload
	r.toA.Throttle(slowLinkBytesPerSecond)
	r.toB.Throttle(slowLinkBytesPerSecond)
	r.begin()
	r.finish()
	if after := r.a.Status().Overload; after.Slowdowns+after.Sheds == before.Slowdowns+before.Sheds {
		t.Error("the senders never outran the link")
	}
	return r.figures(before)
}

func TestLong_AStoppedServiceStallsOnlyItsSendersAndTheGatewayStaysInsideItsMemory(t *testing.T) {
	t.Parallel()
	for _, f := range stoppedServiceFloods {
		t.Run(f.String(), func(t *testing.T) { floodAStoppedService(t, f) })
	}
}

func TestLong_AHundredSendersShareASlowLinkWithLittleReplay(t *testing.T) {
	t.Parallel()
	if share := floodASlowLink(t, slowLinkFloods[0]).replayedShare; share >= maxReplayedShare {
		t.Errorf("%.1f%% of the bytes were replayed, want under %.0f%%", 100*share, 100*maxReplayedShare)
	}
}

func TestLong_AThousandSendersOnASlowLinkAllFinishInsideTheGatewaysMemory(t *testing.T) {
	t.Parallel()
	floodASlowLink(t, slowLinkFloods[1])
}

func BenchmarkStoppedService(b *testing.B) {
	benchmarkFloods(b, stoppedServiceFloods, floodAStoppedService)
}

func BenchmarkSlowLink(b *testing.B) { benchmarkFloods(b, slowLinkFloods, floodASlowLink) }

// benchmarkFloods reports the worst of the runs.
func benchmarkFloods(b *testing.B, floods []flood, run func(testing.TB, flood) floodFigures) {
	for _, f := range floods {
		b.Run(f.String(), func(b *testing.B) {
			var peakMiB, fullness, replayedShare, sheds float64
			for b.Loop() {
				got := run(b, f)
				peakMiB, fullness = max(peakMiB, mebibytes(got.peakBytes)), max(fullness, float64(got.peakBytes)/float64(got.memoryBytes))
				replayedShare, sheds = max(replayedShare, got.replayedShare), max(sheds, float64(got.sheds))
			}
			b.ReportMetric(0, "ns/op") // mostly the starting of processes
			b.ReportMetric(peakMiB, "peak-MiB")
			b.ReportMetric(fullness, "peak/memory")
			b.ReportMetric(100*replayedShare, "replayed-%")
			b.ReportMetric(sheds, "sheds")
		})
	}
}
