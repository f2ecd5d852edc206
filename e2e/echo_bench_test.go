package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/e2e/harness"
)

var echoSizes = []struct {
	name                string
	sizeBytes, inFlight int
}{{"64B", 64, 64}, {"4KiB", 4 << 10, 64}, {"1MiB", 1 << 20, 4}}

// BenchmarkEcho calls through two gateways: caller, gateway, gateway, service.
// Each row then does as many round trips over one direct TCP connection to
// another process, and reports Seamgate's figure divided by that one.
func BenchmarkEcho(b *testing.B) {
	direct := harness.Address(b)
	harness.Start(b, "tcpecho", exec.Command(harness.Today(b).Program(b, "./e2e/internal/tcpecho"), direct))
	harness.WaitListening(b, direct)
	for _, transport := range []string{"tcp", "shm"} {
		for wire := 1; wire <= 2; wire++ {
			b.Run(fmt.Sprintf("%s/wire%d", transport, wire), func(b *testing.B) {
				cluster := clusterOver(b, transport, "--wire", strconv.Itoa(wire), "--local-wire", strconv.Itoa(wire))
				near, far := cluster.Start("near"), cluster.Start("far")
				far.Echo("echo")
				caller := near.Attach()
				wantEcho(b, caller, "echo@far")
				near.WaitLink(far, transport, wire)
				for _, size := range echoSizes {
					e := echoBench{caller: caller, direct: direct, request: noise(4, size.sizeBytes), inFlight: size.inFlight}
					b.Run(size.name+"/latency", e.latency)
					b.Run(size.name+"/throughput", e.throughput)
				}
			})
		}
	}
}

type echoBench struct {
	caller   *client.Client
	direct   string
	request  []byte
	inFlight int
}

func (e echoBench) latency(b *testing.B) {
	took := make([]time.Duration, b.N)
	percentiles := func(roundTrip func() error) (p50, p99 float64) {
		for i := range took {
			start := time.Now()
			if err := roundTrip(); err != nil {
				b.Fatal(err)
			}
			took[i] = time.Since(start)
		}
		slices.Sort(took)
		return took[b.N/2].Seconds() * 1e6, took[b.N*99/100].Seconds() * 1e6
	}
	b.ResetTimer()
	p50, p99 := percentiles(e.call)
	b.StopTimer()

	conn, reply := e.dialDirect(b), make([]byte, len(e.request))
	directP50, _ := percentiles(func() error {
		// The socket's buffers hold a small request, but a large one comes back
		// while it is still being written.
		if len(e.request) > 64<<10 {
			return e.pipeline(conn, reply, 1)
		}
		if _, err := conn.Write(e.request); err != nil {
			return err
		}
		return e.readDirect(conn, reply)
	})
	b.ReportMetric(p50, "p50-µs")
	b.ReportMetric(p99, "p99-µs")
	b.ReportMetric(directP50, "direct-p50-µs")
	b.ReportMetric(p50/directP50, "×direct")
}

func (e echoBench) throughput(b *testing.B) {
	b.SetBytes(int64(len(e.request)))
	var begun atomic.Int64
	outcomes := make(chan error, e.inFlight)
	for range e.inFlight {
		go func() {
			var err error
			for err == nil && begun.Add(1) <= int64(b.N) {
				err = e.call()
			}
			outcomes <- err
		}()
	}
	for range e.inFlight {
		noError(b, <-outcomes)
	}
	b.StopTimer()

	conn, reply := e.dialDirect(b), make([]byte, len(e.request))
	start := time.Now()
	noError(b, e.pipeline(conn, reply, b.N))
	rate, directRate := float64(b.N)/b.Elapsed().Seconds(), float64(b.N)/time.Since(start).Seconds()
	b.ReportMetric(rate, "calls/s")
	b.ReportMetric(directRate, "direct-calls/s")
	b.ReportMetric(rate/directRate, "×direct")
}

var errWrongEcho = errors.New("the reply differs from the request")

func (e echoBench) call() error {
	reply, err := e.caller.Call(context.Background(), "echo@far", e.request)
	if err == nil && !bytes.Equal(reply, e.request) {
		return errWrongEcho
	}
	return err
}

func (e echoBench) dialDirect(b *testing.B) net.Conn {
	conn, err := net.Dial("tcp", e.direct)
	noError(b, err)
	b.Cleanup(func() { _ = conn.Close() })
	return conn
}

// pipeline does count round trips, with one write each and at most inFlight at once.
func (e echoBench) pipeline(conn net.Conn, reply []byte, count int) error {
	window, written := make(chan struct{}, e.inFlight), make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < count && err == nil; i++ {
			window <- struct{}{}
			_, err = conn.Write(e.request)
		}
		written <- err
	}()
	for range count {
		if err := e.readDirect(conn, reply); err != nil {
			return err
		}
		<-window
	}
	return <-written
}

func (e echoBench) readDirect(conn net.Conn, reply []byte) error {
	_, err := io.ReadFull(conn, reply)
	if err == nil && !bytes.Equal(reply, e.request) {
		return errWrongEcho
	}
	return err
}
