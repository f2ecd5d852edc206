package peers

import (
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
)

// BenchmarkCLibrary is BenchmarkOneHost between two C programs.
func BenchmarkCLibrary(b *testing.B) {
	harness.Require(b, "make", "io_demo", "ucx_perftest")
	harness.Output(b, exec.Command("make", "-s", "-C", harness.Root(b), "lib"))
	g := harness.NewCluster(b).Start("host")
	command := func(args ...string) *exec.Cmd {
		return exec.Command(filepath.Join(harness.Root(b), "bin/seamgate-c"), append(args, "--dir", g.Dir)...)
	}
	// A server that polls would take a core from the other contenders, so each lives for one run.
	seamgate := func(b *testing.B, name string, w work, flags ...string) contender {
		return contender{name: name, run: func() sample {
			server := harness.Start(b, "echo", command(append([]string{"serve", "echo", "--echo"}, flags...)...))
			g.WaitService("echo")
			s := echo{name: name, caller: func(more ...string) *exec.Cmd {
				return command(append(append([]string{"bench", "echo", "--json"}, flags...), more...)...)
			}}.contender(b, w).run()
			s.clientCPU += server.CPUTime()
			server.Kill()
			return s
		}}
	}
	b.Run("one-way", func(b *testing.B) {
		w := work{sizeBytes: 4 << 10, inflight: 512, flags: []string{"--one-way"}}
		race(b, "one host, C: 4KiB one-way, 512 in flight", "messages/s", seamgate(b, "libseamgate", w),
			contender{name: "UCX io_demo", run: func() sample { return ioDemo(b) }},
			contender{name: "UCX tag_bw", run: func() sample { return tagBandwidth(b) }},
			seamgate(b, "libseamgate, polled", w, "--busy-poll"))
	})
	b.Run("busy-poll", func(b *testing.B) {
		w := work{sizeBytes: 64, inflight: 1}
		race(b, "one host, C: 64B call", "µs", seamgate(b, "libseamgate, polled", w, "--busy-poll"),
			contender{name: "UCX tag_lat", run: func() sample { return tagLatency(b) }}, seamgate(b, "libseamgate", w))
	})
}

// tagBandwidth takes the overall message rate. Unlike io_demo, it confirms nothing and would not report a dead peer.
func tagBandwidth(b *testing.B) sample {
	iterations := int(runTime.Seconds() * 1e6)
	out, cpu := ucxPair(b, "ucx_perftest", []string{"UCX_TLS=sm"}, nil, []string{"-t", "tag_bw", "-s", "4096", "-n", strconv.Itoa(iterations), "-f", "-v"})
	return sample{figure: lastLineField(b, out, 7), operations: float64(iterations), clientCPU: cpu}
}
