package e2e

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/seamgate/seamgate/e2e/harness"
)

const (
	// Each turn is measured with a keeper and without. Many short ones even out the machine's moods.
	keeperTurns    = 15
	keeperTurnTime = 200 * time.Millisecond
)

// startEchoPair returns two gateways, and the address at which they lead to backend.
func startEchoPair(b *testing.B, transport, backend string, kept bool) (*harness.Cluster, string) {
	cluster := clusterOver(b, transport)
	cluster.UseKey()
	near, far := cluster.Add("near"), cluster.Add("far")
	address := carryService(b, "echo", backend, far, near)
	for _, g := range cluster.Gateways {
		if g.Start(); kept {
			g.StartKeeper()
			g.WaitKeeper()
		}
	}
	cluster.WaitMembers()
	noError(b, connectOnce(address))
	near.WaitLink(far, transport, near.Status().Wire.Max)
	return cluster, address
}

// BenchmarkKeeperCost reports forwards with keepers, beside a second pair of gateways
// with none. ×without is the median ratio of turns that follow each other.
func BenchmarkKeeperCost(b *testing.B) {
	for _, transport := range []string{"tcp", "shm"} {
		for _, c := range []struct {
			name, unit  string
			measure     func(b *testing.B, address string) float64
			least, most float64
		}{
			{"throughput", "MB/s", echoThroughput, 0.95, 100},
			{"latency", "p50-µs", echoLatency, 0, 1.05},
			{"connections", "conns/s", connectionRate, 0.85, 100},
		} {
			b.Run(transport+"/"+c.name, func(b *testing.B) {
				backend := harness.Address(b)
				harness.Start(b, "tcpecho", exec.Command(harness.Today(b).Program(b, "./e2e/internal/tcpecho"), backend))
				harness.WaitListening(b, backend)
				var addresses [2]string
				for i := range addresses {
					_, addresses[i] = startEchoPair(b, transport, backend, i == 1)
					c.measure(b, addresses[i]) // to warm up
				}
				var figures [2][]float64
				var ratios []float64
				for b.Loop() {
					for turn := range keeperTurns {
						for _, i := range []int{turn % 2, 1 - turn%2} {
							figures[i] = append(figures[i], c.measure(b, addresses[i]))
						}
						ratios = append(ratios, figures[1][len(ratios)]/figures[0][len(ratios)])
					}
				}
				ratio := middleOf(ratios)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(middleOf(figures[0]), "without-"+c.unit)
				b.ReportMetric(middleOf(figures[1]), "with-"+c.unit)
				b.ReportMetric(ratio, "×without")
				if ratio < c.least || ratio > c.most {
					b.Errorf("with keepers it is %.0f %s and without %.0f: the ratio of %.3f misses the target", middleOf(figures[1]), c.unit, middleOf(figures[0]), ratio)
				}
			})
		}
	}
}

func middleOf[T float64 | time.Duration](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

func dialEcho(b *testing.B, address string) *net.TCPConn {
	conn, err := net.Dial("tcp", address)
	noError(b, err)
	noError(b, errors.Join(conn.SetDeadline(time.Now().Add(harness.Patience)), echoByte(conn)))
	return conn.(*net.TCPConn)
}

func echoByte(conn net.Conn) error {
	one := []byte{0}
	_, err := conn.Write(one)
	if err == nil {
		_, err = conn.Read(one)
	}
	return err
}

func echoThroughput(b *testing.B, address string) float64 {
	conn, start := dialEcho(b, address), time.Now()
	defer conn.Close()
	written := make(chan error, 1)
	go func() {
		var err error
		for data := make([]byte, 256<<10); err == nil && time.Since(start) < keeperTurnTime; {
			_, err = conn.Write(data)
		}
		written <- errors.Join(err, conn.CloseWrite())
	}()
	n, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{conn}, make([]byte, 256<<10))
	noError(b, errors.Join(err, <-written))
	return float64(n) / 1e6 / time.Since(start).Seconds()
}

func echoLatency(b *testing.B, address string) float64 {
	conn := dialEcho(b, address)
	defer conn.Close()
	var trips []time.Duration
	for start := time.Now(); time.Since(start) < keeperTurnTime; {
		began := time.Now()
		noError(b, echoByte(conn))
		trips = append(trips, time.Since(began))
	}
	return middleOf(trips).Seconds() * 1e6
}

// connectOnce ends with a reset, so that no port is left in TIME_WAIT.
func connectOnce(address string) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	return errors.Join(conn.SetDeadline(time.Now().Add(harness.Patience)), echoByte(conn), conn.(*net.TCPConn).SetLinger(0), conn.Close())
}

func connectionRate(b *testing.B, address string) float64 {
	const clients = 8
	var counts [clients]int
	var errs [clients]error
	var running sync.WaitGroup
	start := time.Now()
	for i := range clients {
		running.Go(func() {
			for ; errs[i] == nil && time.Since(start) < keeperTurnTime; counts[i]++ {
				errs[i] = connectOnce(address)
			}
		})
	}
	running.Wait()
	noError(b, errors.Join(errs[:]...))
	total := 0
	for _, count := range counts {
		total += count
	}
	return float64(total) / time.Since(start).Seconds()
}

// pauseRounds is how often each gateway is replaced in each way.
const pauseRounds = 3

// BenchmarkKeeperPause kills each gateway and starts it at once. It reports the time from the
// kill to the first byte, and the longest round trip on any connection, beside that of a hot takeover.
func BenchmarkKeeperPause(b *testing.B) {
	for _, transport := range []string{"tcp", "shm"} {
		for _, connections := range []int{100, 5000} {
			b.Run(fmt.Sprintf("%s/%dconnections", transport, connections), func(b *testing.B) {
				benchmarkKeeperPause(b, transport, connections)
			})
		}
	}
}

func benchmarkKeeperPause(b *testing.B, transport string, connections int) {
	cluster, address := startEchoPair(b, transport, harness.StartByteEcho(b), true)
	near, far := cluster.Gateways[0], cluster.Gateways[1]
	load, probe := harness.StartPingLoad(b, address, connections), dialEcho(b, address)
	defer probe.Close()
	settle := func() {
		near.WaitLink(far, transport, near.Status().Wire.Max)
		near.WaitKeeper()
		far.WaitKeeper()
		load.LongestSinceLast()
	}
	pauses := make(map[string][]time.Duration)
	for b.Loop() {
		for round := range 2 * pauseRounds {
			g := cluster.Gateways[round%2]
			settle()
			noError(b, probe.SetDeadline(time.Now().Add(harness.Patience)))
			killed := time.Now()
			g.Stop(syscall.SIGKILL)
			g.Launch()
			noError(b, echoByte(probe))
			pauses["first-byte"] = append(pauses["first-byte"], time.Since(killed))
			pauses["kill"] = append(pauses["kill"], load.LongestSinceLast())

			settle()
			old := g.Process
			g.Launch("--takeover")
			if state := old.Wait(); !state.Success() {
				b.Fatalf("the old process ended with %v", state)
			}
			pauses["takeover"] = append(pauses["takeover"], load.LongestSinceLast())
		}
	}
	b.Logf("near and far in turn: %v", pauses)
	b.ReportMetric(0, "ns/op")
	for name, took := range pauses {
		b.ReportMetric(middleOf(took).Seconds()*1e3, name+"-p50-ms")
		b.ReportMetric(slices.Max(took).Seconds()*1e3, name+"-max-ms")
	}
}
