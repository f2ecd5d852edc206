package resilience

import (
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
)

// gentleLoad keeps the many clusters that run side by side from starving each other.
var gentleLoad = []string{"-rest", "150ms", "-max-size", "40000"}

// sideBySide runs all cases at once, as subtests named after their functions.
// They mostly wait, and t.Parallel would run only one for each core.
func sideBySide(t *testing.T, cases ...func(*testing.T)) {
	var running sync.WaitGroup
	for _, run := range cases {
		name := runtime.FuncForPC(reflect.ValueOf(run).Pointer()).Name()
		running.Go(func() { t.Run(name[strings.LastIndex(name, ".")+1:], run) })
	}
	running.Wait()
}

// tcpCluster links over TCP, which tests can break. No channel gives up
// however busy the machine is, unless flags say otherwise.
func tcpCluster(t testing.TB, flags ...string) *harness.Cluster {
	t.Helper()
	return harness.NewCluster(t, append([]string{"--transports", "tcp", "--resume-window", "1h"}, flags...)...)
}

// startProxied starts a gateway that peers reach only through the proxy returned.
func startProxied(cluster *harness.Cluster, node string) (*harness.Gateway, *harness.Proxy) {
	g := cluster.Add(node)
	proxy := g.Proxy()
	g.Start()
	return g, proxy
}

func startOnHost(cluster *harness.Cluster, network *harness.Network, node string) *harness.Gateway {
	g := cluster.Add(node)
	g.MoveTo(network.AddHost())
	g.Start()
	return g
}

func waitState(g *harness.Gateway, node, state string) {
	g.WaitStatus(node+" to be "+state, func(s admin.Status) error {
		return unless(harness.Member(s, node).State == state, "it is not")
	})
}

// ping leaves a link to the node that carries no path.
func ping(t testing.TB, from *harness.Gateway, node string) {
	t.Helper()
	_, err := admin.Remote{Dir: from.Dir}.Ping(t.Context(), node, harness.Patience)
	noError(t, err)
}

// keepUp lets a fault go on until it has lasted its length.
func keepUp(began time.Time, length time.Duration) { time.Sleep(time.Until(began.Add(length))) }

func unless(holds bool, format string, args ...any) error { // any: as for fmt
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func callEcho(t testing.TB, c *client.Client, target string) error {
	reply, err := c.Call(harness.Context(t), target, []byte(target))
	if err != nil {
		return err
	}
	return unless(string(reply) == target, "%s answered %q", target, reply)
}

func mebibytes(bytes int64) float64 { return float64(bytes) / (1 << 20) }
