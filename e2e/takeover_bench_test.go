package e2e

import (
	"fmt"
	"net"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/seamgate/seamgate/e2e/harness"
)

const (
	// Every connection is in use, and together they make one round trip in
	// pauseLoadPace. The probes also catch the very start of a pause.
	pauseLoadPace  = 200 * time.Microsecond
	pauseProbePace = time.Millisecond
	pauseProbes    = 4
	// pauseRounds is the takeovers of each gateway in one iteration.
	pauseRounds = 3
)

// BenchmarkTakeoverPause reports the longest round trip on any connection while
// one of its two gateways is upgraded, and the same with no takeover.
func BenchmarkTakeoverPause(b *testing.B) {
	for _, transport := range []string{"tcp", "shm"} {
		for _, c := range []struct {
			connections int
			target      time.Duration
		}{{100, 50 * time.Millisecond}, {5000, 250 * time.Millisecond}} {
			b.Run(fmt.Sprintf("%s/%dconnections", transport, c.connections), func(b *testing.B) {
				benchmarkPause(b, transport, c.connections, c.target)
			})
		}
	}
}

func requireDescriptors(b *testing.B, need int) {
	var files syscall.Rlimit
	noError(b, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files))
	if files.Cur < uint64(need) {
		harness.Lacking(b, fmt.Sprintf("this needs %d descriptors: raise `ulimit -Hn`", need))
	}
}

func benchmarkPause(b *testing.B, transport string, connections int, target time.Duration) {
	requireDescriptors(b, 2*connections+100)
	cluster := clusterOver(b, transport)
	near, far := cluster.Add("near"), cluster.Add("far")
	address := carryService(b, "echo", startByteEcho(b), far, near)
	near.Start()
	far.Start()
	cluster.WaitMembers()
	load := startPingLoad(b, address, connections)

	var pauses []time.Duration
	var undisturbed time.Duration
	for b.Loop() {
		for round := range 2 * pauseRounds {
			near.WaitLink(far, transport, near.Status().Wire.Max)
			load.longestSinceLast()
			undisturbed = max(undisturbed, load.longestSinceLast())
			g := cluster.Gateways[round%2]
			harness.Output(b, g.Command("upgrade", "--binary", g.Build.Seamgate(b)))
			pauses = append(pauses, load.longestSinceLast())
		}
	}
	b.Logf("pauses, near and far in turn: %v; undisturbed: %v", pauses, undisturbed)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(undisturbed.Seconds()*1e3, "undisturbed-max-ms")
	reportAgainstTarget(b, "pause", pauses, target)
}

func startByteEcho(b *testing.B) string {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	noError(b, err)
	b.Cleanup(func() { _ = server.Close() })
	go func() {
		for {
			conn, err := server.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				for one := make([]byte, 1); ; {
					if _, err := conn.Read(one); err != nil {
						return
					}
					_, _ = conn.Write(one) // the next read fails too
				}
			}()
		}
	}()
	return server.Addr().String()
}

// pingLoad is connections that each send a byte and wait for it.
type pingLoad struct {
	b       *testing.B
	pings   []atomic.Int64
	longest atomic.Int64
	failure chan error
}

func startPingLoad(b *testing.B, address string, connections int) *pingLoad {
	l := &pingLoad{b: b, pings: make([]atomic.Int64, connections), failure: make(chan error, connections)}
	conns := make([]net.Conn, connections)
	for i := range conns {
		conn, err := net.Dial("tcp", address)
		noError(b, err)
		b.Cleanup(func() { _ = conn.Close() })
		noError(b, l.ping(conn, 0))
		conns[i] = conn
	}
	for i, conn := range conns {
		pace := pauseLoadPace * time.Duration(connections)
		if i%(connections/pauseProbes) == 0 {
			pace = pauseProbePace
		}
		time.AfterFunc(pauseLoadPace*time.Duration(i), func() {
			for tick := time.Tick(pace); ; <-tick {
				if err := l.ping(conn, byte(l.pings[i].Load())); err != nil {
					l.failure <- err
					return
				}
				l.pings[i].Add(1)
			}
		})
	}
	return l
}

func (l *pingLoad) ping(conn net.Conn, value byte) error {
	start, one := time.Now(), []byte{value}
	if _, err := conn.Write(one); err != nil {
		return err
	}
	if _, err := conn.Read(one); err != nil {
		return err
	}
	if one[0] != value {
		return fmt.Errorf("%d came back as %d", value, one[0])
	}
	took := int64(time.Since(start))
	for old := l.longest.Load(); took > old && !l.longest.CompareAndSwap(old, took); {
		old = l.longest.Load()
	}
	return nil
}

// longestSinceLast waits until every connection has had an answer, so that no
// pause is still going on, and returns the longest round trip since its last call.
func (l *pingLoad) longestSinceLast() time.Duration {
	before := make([]int64, len(l.pings))
	for i := range before {
		before[i] = l.pings[i].Load()
	}
	harness.Eventually(l.b, "an answer on every connection", func() error {
		if len(l.failure) > 0 {
			l.b.Fatalf("a connection failed: %v", <-l.failure)
		}
		for i := range before {
			if l.pings[i].Load() == before[i] {
				return fmt.Errorf("connection %d has had none", i)
			}
		}
		return nil
	})
	return time.Duration(l.longest.Swap(0))
}
