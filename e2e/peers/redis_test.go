package peers

import (
	"fmt"
	"net"
	"os/exec"
	"strconv"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
)

func BenchmarkRedis(b *testing.B) {
	harness.Require(b, "redis-server", "redis-benchmark")
	backend := harness.Address(b)
	redis := harness.Start(b, "redis", exec.Command("redis-server", "--bind", "127.0.0.1", "--port", portOf(backend), "--save", "", "--dir", harness.Dir(b)))
	harness.WaitListening(b, backend)
	onEachWay(b, redis, backend, func(b *testing.B, label string, ways []way) {
		for _, row := range []struct{ clients, perSecond int }{{50, 40_000}, {1, 8_000}} {
			b.Run(fmt.Sprint(row.clients, "clients"), func(b *testing.B) {
				requests := int(runTime.Seconds() * float64(row.perSecond))
				race(b, fmt.Sprintf("redis-benchmark SET of 4KiB, %d clients%s", row.clients, label), "requests/s", contenders(ways, func(address string) sample {
					out, cpu := measure(b, exec.Command("redis-benchmark", "-h", "127.0.0.1", "-p", portOf(address),
						"-t", "set", "-d", "4096", "-c", strconv.Itoa(row.clients), "-n", strconv.Itoa(requests), "--csv"))
					return sample{figure: lastLineField(b, out, 1), operations: float64(requests), clientCPU: cpu}
				})...)
			})
		}
	})
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}
