package peers

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
)

func BenchmarkStream(b *testing.B) {
	harness.Require(b, "iperf3")
	backend := harness.Address(b)
	server := harness.Start(b, "iperf3", exec.Command("iperf3", "--server", "--forceflush", "--bind", "127.0.0.1", "--port", portOf(backend)))
	harness.WaitListening(b, backend)
	seconds := strconv.Itoa(int(math.Ceil(runTime.Seconds())))
	onEachWay(b, server, backend, func(b *testing.B, label string, ways []way) {
		race(b, "one iperf3 stream"+label+"; processor time is for each MB", "MB/s", contenders(ways, func(address string) (s sample) {
			// The server takes one client at a time, and the last may not have ended there yet.
			harness.Eventually(b, "iperf3 to run", func() error {
				cmd := exec.Command("iperf3", "--client", "127.0.0.1", "--port", portOf(address), "--time", seconds, "--json")
				var report struct {
					Error string `json:"error"`
					End   struct {
						Received struct {
							Bytes         float64 `json:"bytes"`
							BitsPerSecond float64 `json:"bits_per_second"`
						} `json:"sum_received"`
					} `json:"end"`
				}
				if decode(b, harness.Run(b, cmd).Stdout, &report); report.Error != "" {
					return errors.New(report.Error)
				}
				s = sample{report.End.Received.BitsPerSecond / 8e6, report.End.Received.Bytes / 1e6, cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()}
				return nil
			})
			return s
		})...)
	})
}

func BenchmarkNBD(b *testing.B) {
	harness.Require(b, "nbdkit", "fio")
	backend := harness.Address(b)
	server := harness.Start(b, "nbdkit", exec.Command("nbdkit", "-f", "-i", "127.0.0.1", "-p", portOf(backend), "memory", "64M"))
	harness.WaitListening(b, backend)
	onEachWay(b, server, backend, func(b *testing.B, label string, ways []way) {
		for _, row := range []struct {
			pattern, size string
			depth         int
		}{{"randwrite", "4k", 32}, {"randread", "4k", 1}, {"write", "1m", 4}} {
			b.Run(row.pattern+row.size, func(b *testing.B) {
				race(b, fmt.Sprintf("fio over NBD: %s of %s at depth %d%s", row.pattern, row.size, row.depth, label), "IOPS", contenders(ways, func(address string) sample {
					cmd := exec.Command("fio", "--name=row", "--thread", "--ioengine=nbd", "--uri=nbd://"+address, "--size=64M", "--output-format=json", "--rw="+row.pattern,
						"--bs="+row.size, "--iodepth="+strconv.Itoa(row.depth), "--time_based", fmt.Sprintf("--runtime=%dms", runTime.Milliseconds()))
					out, cpu := measure(b, cmd)
					type direction struct {
						IOPS float64 `json:"iops"`
						IOs  float64 `json:"total_ios"`
					}
					var report struct {
						Jobs [1]struct {
							Read  direction `json:"read"`
							Write direction `json:"write"`
						} `json:"jobs"`
					}
					decode(b, out, &report)
					job := report.Jobs[0]
					return sample{job.Read.IOPS + job.Write.IOPS, job.Read.IOs + job.Write.IOs, cpu}
				})...)
			})
		}
	})
}

// decode skips what a program prints before its JSON.
func decode[T any](b *testing.B, out string, report *T) {
	b.Helper()
	if err := json.NewDecoder(strings.NewReader(out[max(strings.IndexByte(out, '{'), 0):])).Decode(report); err != nil {
		b.Fatalf("%v in %q", err, out)
	}
}
