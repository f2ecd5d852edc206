package peers

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/seamgate/seamgate/e2e/harness"
)

func BenchmarkOneHost(b *testing.B) {
	harness.Require(b, "ucx_info", "io_demo", "ucx_perftest")
	version, _, _ := strings.Cut(harness.Output(b, exec.Command("ucx_info", "-v")), "\n")
	name := "UCX " + regexp.MustCompile(`\d+\.\d+\.\d+`).FindString(version)
	seamgate := func(r release, suffix string, flags ...string) echo {
		const service = "echo"
		g := r.start(harness.NewCluster(b), "host")
		server := harness.Start(b, service, g.Command(append([]string{"serve", service, "--echo"}, flags...)...))
		g.WaitService(service)
		return echo{r.name + suffix, []*harness.Process{g.Process, server}, func(more ...string) *exec.Cmd {
			return g.Command(append(append([]string{"bench", service, "--json"}, flags...), more...)...)
		}}
	}
	direct, relayed := seamgate(today(b), ""), seamgate(today(b), ", relay only", "--relay-only")

	b.Run("one-way", func(b *testing.B) {
		w := work{sizeBytes: 4 << 10, inflight: 512, flags: []string{"--one-way"}}
		race(b, "one host: 4KiB one-way, 512 in flight", "messages/s",
			direct.contender(b, w), seamgate(lastRelease(b), "").contender(b, w),
			contender{name: name + " io_demo", run: func() sample { return ioDemo(b) }}, relayed.contender(b, w))
	})
	b.Run("busy-poll", func(b *testing.B) {
		w := work{sizeBytes: 64, inflight: 1}
		race(b, "one host: 64B call", "µs", seamgate(today(b), ", busy-poll", "--busy-poll").contender(b, w),
			seamgate(lastRelease(b), ", busy-poll", "--busy-poll").contender(b, w),
			contender{name: name + " tag_lat", run: func() sample { return tagLatency(b) }}, direct.contender(b, w))
	})
}

// ucxPair runs a program as server and as client. UCX's servers spin even when
// idle, so each lives for one run only.
func ucxPair(b *testing.B, program string, env, serverArgs, clientArgs []string) (string, time.Duration) {
	port := portOf(harness.Address(b))
	command := func(args ...string) *exec.Cmd {
		cmd := exec.Command(program, append([]string{"-p", port}, args...)...)
		cmd.Env = append(append(os.Environ(), "UCX_NET_DEVICES=lo"), env...)
		return cmd
	}
	server := harness.Start(b, program, command(serverArgs...))
	// A connection to see whether it listens would be taken for the client.
	harness.Eventually(b, program+" to listen", func() error {
		table, err := os.ReadFile("/proc/net/tcp")
		if want := fmt.Sprintf(":%04X 00000000:0000 0A", int(number(b, port))); err == nil && !strings.Contains(string(table), want) {
			err = fmt.Errorf("nothing listens on port %s", port)
		}
		return err
	})
	out, cpu := measure(b, command(append(clientArgs, "127.0.0.1")...))
	server.Kill()
	state := server.Wait()
	return out, cpu + state.UserTime() + state.SystemTime()
}

// ioDemo has UCX report a dead peer over shared memory, as Seamgate always does.
// It takes the rate of the last report, when the start is behind it.
func ioDemo(b *testing.B) sample {
	size, seconds := []string{"-d", "4096:4096"}, 1.2*runTime.Seconds()
	out, cpu := ucxPair(b, "io_demo", []string{"UCX_TLS=tcp,sm", "UCX_MM_ERROR_HANDLING=y"}, size,
		append(size, "-o", "write", "-w", "512", "-i", "0", "-P", fmt.Sprint(runTime.Seconds()/2), "-l", fmt.Sprintf("%fs", seconds)))
	rates := regexp.MustCompile(`\| write ([\d.]+) MBs`).FindAllStringSubmatch(out, -1)
	if rates == nil {
		b.Fatalf("io_demo reported no rate:\n%s", out)
	}
	rate := number(b, rates[len(rates)-1][1]) * (1 << 20) / 4096
	return sample{figure: rate, operations: rate * seconds, clientCPU: cpu}
}

// tagLatency doubles ucx_perftest's figure, which is for one way.
func tagLatency(b *testing.B) sample {
	iterations := int(runTime.Seconds() * 1e6)
	out, cpu := ucxPair(b, "ucx_perftest", []string{"UCX_TLS=sm"}, nil, []string{"-t", "tag_lat", "-s", "64", "-n", strconv.Itoa(iterations), "-f", "-v"})
	return sample{figure: 2 * lastLineField(b, out, 1), operations: float64(iterations), clientCPU: cpu}
}
