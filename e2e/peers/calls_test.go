package peers

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/bench"
)

// An echo is a running echo service, and the way to make its caller.
type echo struct {
	name    string
	servers []*harness.Process
	caller  func(flags ...string) *exec.Cmd
}

type work struct {
	sizeBytes, inflight int
	flags               []string
}

// contender measures the median round trip of one call at a time, and else the rate.
func (e echo) contender(b *testing.B, w work) contender {
	flags := append([]string{"--size", strconv.Itoa(w.sizeBytes), "--inflight", strconv.Itoa(w.inflight), "--duration", runTime.String()}, w.flags...)
	return contender{name: e.name, servers: e.servers, run: func() sample {
		out, cpu := measure(b, e.caller(flags...))
		var r bench.Result
		if err := json.Unmarshal([]byte(out), &r); err != nil {
			b.Fatal(err)
		}
		s := sample{figure: r.CallsPerSecond, operations: float64(r.Calls), clientCPU: cpu}
		if w.inflight == 1 {
			s.figure = r.P50Micros
		}
		return s
	}}
}

func BenchmarkCalls(b *testing.B) {
	rpc := build(b, "./rpc")
	plain, secure := harness.NewCluster(b, "--transports", "tcp"), harness.NewCluster(b, "--transports", "tcp")
	secure.UseKey()
	echoes := []echo{
		today(b).echo("", plain), lastRelease(b).echo("", harness.NewCluster(b, "--transports", "tcp")),
		natsEcho(b, rpc), grpcEcho(b, rpc), today(b).echo(" with TLS", secure), bareEcho(b, rpc),
	}
	for _, row := range []struct {
		name, unit string
		work       work
	}{
		{"64B", "µs", work{sizeBytes: 64, inflight: 1}},
		{"4KiB", "calls/s", work{sizeBytes: 4 << 10, inflight: 64}},
		{"1MB", "calls/s", work{sizeBytes: 1e6, inflight: 4}},
	} {
		b.Run(row.name, func(b *testing.B) {
			var contenders []contender
			for _, e := range echoes {
				contenders = append(contenders, e.contender(b, row.work))
			}
			race(b, fmt.Sprintf("service, gateway, TCP, gateway, service: %s calls, %d in flight", row.name, row.work.inflight), row.unit, contenders...)
		})
	}
}

func BenchmarkWireVersions(b *testing.B) {
	var contenders []contender
	for _, wire := range []string{"2", "1"} {
		cluster := harness.NewCluster(b, "--transports", "tcp", "--wire", wire, "--local-wire", wire)
		contenders = append(contenders, today(b).echo(", wire "+wire, cluster).contender(b, work{sizeBytes: 4 << 10, inflight: 64}))
	}
	race(b, "service, gateway, TCP, gateway, service: 4KiB calls, 64 in flight", "calls/s", contenders...)
}

func build(b *testing.B, pkg string) string {
	path := filepath.Join(harness.Dir(b), "program")
	if out, err := exec.Command("go", "build", "-o", path, pkg).CombinedOutput(); err != nil {
		b.Fatalf("building %s: %v\n%s", pkg, err, out)
	}
	return path
}

func (r release) echo(suffix string, cluster *harness.Cluster) echo {
	near, far := r.start(cluster, "near"), r.start(cluster, "far")
	cluster.WaitMembers()
	return echo{r.name + suffix, []*harness.Process{near.Process, far.Process, far.Echo("echo")}, func(flags ...string) *exec.Cmd {
		return near.Command(append([]string{"bench", "echo@far", "--json"}, flags...)...)
	}}
}

// natsEcho has the caller and the service on two servers of one cluster, which
// is the same number of hops as Seamgate's.
func natsEcho(b *testing.B, rpc string) echo {
	server := build(b, "github.com/nats-io/nats-server/v2")
	clients, routes := []string{harness.Address(b), harness.Address(b)}, []string{harness.Address(b), harness.Address(b)}
	e := echo{name: "NATS, two servers"}
	for i := range clients {
		config := fmt.Sprintf("listen: %q\ncluster { name: bench, listen: %q, routes: [\"nats://%s\"] }\n", clients[i], routes[i], routes[1-i])
		e.servers = append(e.servers, harness.Start(b, "nats", exec.Command(server, "-c", writeFile(b, config))))
		harness.WaitListening(b, clients[i])
	}
	return e.serve(b, rpc, "nats", clients[0], clients[1])
}

func grpcEcho(b *testing.B, rpc string) echo {
	address := harness.Address(b)
	return echo{name: "gRPC, direct"}.serve(b, rpc, "grpc", address, address)
}

func bareEcho(b *testing.B, rpc string) echo {
	e, hops := echo{name: "bare TCP, same hops"}, []string{harness.Address(b), harness.Address(b), harness.Address(b)}
	for i := range 2 {
		e.servers = append(e.servers, harness.Start(b, "bare-relay", exec.Command(rpc, "bare-relay", hops[i], hops[i+1])))
	}
	return e.serve(b, rpc, "bare", hops[0], hops[2])
}

func (e echo) serve(b *testing.B, rpc, kind, near, far string) echo {
	e.servers = append(e.servers, harness.Start(b, kind+"-echo", exec.Command(rpc, kind+"-serve", far)))
	e.caller = func(flags ...string) *exec.Cmd { return exec.Command(rpc, append(flags, kind+"-call", near)...) }
	harness.Eventually(b, e.name+" to answer", func() error { return e.caller().Run() })
	return e
}
