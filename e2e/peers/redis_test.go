package peers

import (
	"fmt"
	"net"
	"os/exec"
	"strconv"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
)

// haproxyConfig has the options that HAProxy's manual gives for a fast TCP proxy.
const haproxyConfig = `
global
  maxconn 1000
defaults
  mode tcp
  option tcp-smart-accept
  option tcp-smart-connect
  option splice-auto
  timeout connect 5s
  timeout client 1m
  timeout server 1m
listen hop
  bind %s
  server next %s
`

func BenchmarkRedis(b *testing.B) {
	harness.Require(b, "redis-server", "redis-benchmark", "haproxy")
	backend := harness.Address(b)
	redis := harness.Start(b, "redis", exec.Command("redis-server", "--bind", "127.0.0.1", "--port", portOf(backend), "--save", "", "--dir", harness.Dir(b)))
	harness.WaitListening(b, backend)

	forward := func(r release) (address string, servers []*harness.Process) {
		cluster, address := harness.NewCluster(b, "--transports", "tcp"), harness.Address(b)
		near, far := r.start(cluster, "near", "--forward", address+"=redis@far"), r.start(cluster, "far", "--expose", "redis="+backend)
		cluster.WaitMembers()
		return address, []*harness.Process{redis, near.Process, far.Process}
	}
	last := lastRelease(b)
	forwarded, gateways := forward(today(b))
	lastForwarded, lastGateways := forward(last)

	proxied, proxies := backend, []*harness.Process{redis}
	for range 2 {
		front := harness.Address(b)
		proxies = append(proxies, harness.Start(b, "haproxy", exec.Command("haproxy", "-db", "-f", writeFile(b, fmt.Sprintf(haproxyConfig, front, proxied)))))
		harness.WaitListening(b, front)
		proxied = front
	}

	for _, row := range []struct{ clients, perSecond int }{{50, 50_000}, {1, 10_000}} {
		b.Run(fmt.Sprint(row.clients, "clients"), func(b *testing.B) {
			requests := int(runTime.Seconds() * float64(row.perSecond))
			via := func(name, address string, servers ...*harness.Process) contender {
				return contender{name: name, servers: servers, run: func() sample {
					out, cpu := measure(b, exec.Command("redis-benchmark", "-h", "127.0.0.1", "-p", portOf(address),
						"-t", "set", "-d", "4096", "-c", strconv.Itoa(row.clients), "-n", strconv.Itoa(requests), "--csv"))
					return sample{figure: lastLineField(b, out, 1), operations: float64(requests), clientCPU: cpu}
				}}
			}
			race(b, fmt.Sprintf("redis-benchmark SET of 4KiB, %d clients", row.clients), "requests/s",
				via("Seamgate", forwarded, gateways...), via(last.name, lastForwarded, lastGateways...),
				via("HAProxy, two hops", proxied, proxies...), via("no proxy", backend, redis))
		})
	}
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}
