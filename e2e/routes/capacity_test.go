package routes

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/e2e/internal/bulk"
)

// Where the limit on descriptors allows fewer connections, the memory must be less in proportion.
func TestLong_TwentyThousandConnectionsFitTheDefaultMemoryWhileSomeFloodAndStall(t *testing.T) {
	const want, stalled, memoryBytes, floorBytes = 20000, 1000, 256 << 20, 2 << 10
	count, build := harness.MostConnections(t, want), harness.Today(t).WithoutRace()
	dir, cluster := harness.Dir(t), keyedCluster(t)
	front, back := filepath.Join(dir, "front"), filepath.Join(dir, "back")
	harness.Start(t, "bulk", (*harness.Host)(nil).Command(build.Program(t, "./e2e/internal/bulk/cmd"), "unix", back))
	a, b := cluster.Add("a", "--http", "127.0.0.1:0", "--transports", "tcp", "--forward", "unix:"+front+"=s@b"), cluster.Add("b", "--http", "127.0.0.1:0", "--expose", "s=unix:"+back)
	for _, g := range cluster.Gateways {
		g.Build = build
		g.Start()
	}
	cluster.WaitMembers()
	dial := func(path string) (net.Conn, error) { return new(net.Dialer).DialContext(t.Context(), "unix", path) }
	harness.Eventually(t, "the server", func() error {
		conn, err := dial(back)
		if err != nil {
			return err
		}
		return conn.Close()
	})

	conns := make([]net.Conn, count)
	t.Cleanup(func() {
		for _, conn := range conns {
			if conn != nil {
				_ = conn.Close()
			}
		}
	})
	each := func(from, to int, do func(i int) error) {
		var workers sync.WaitGroup
		errs := make([]error, 100)
		for w := range errs {
			workers.Go(func() {
				for i := from + w; i < to && errs[w] == nil; i += len(errs) {
					errs[w] = do(i)
				}
			})
		}
		workers.Wait()
		if err := cmp.Or(errs...); err != nil {
			t.Fatalf("%v; %s", err, a.Status().Forwards[0].LastError)
		}
	}
	fetch := func(i int, sizeBytes int64) error {
		return errors.Join(conns[i].SetDeadline(time.Now().Add(harness.Patience)), bulk.Fetch(conns[i], sizeBytes))
	}
	each(0, count, func(i int) (err error) {
		if conns[i], err = dial(front); err != nil {
			return err
		}
		if i%101 == 0 {
			return fetch(i, 1<<20)
		}
		return fetch(i, 100)
	})
	for _, g := range cluster.Gateways {
		waitCharged(t, g, count*floorBytes, count*floorBytes)
	}
	t.Logf("with %d idle connections, the gateways hold %d and %d MiB", count, a.ResidentBytes()>>20, b.ResidentBytes()>>20)

	for _, conn := range conns[:stalled] {
		noError(t, conn.SetDeadline(time.Time{}))
		noError(t, bulk.Ask(conn, bulk.Endless))
	}
	waitCharged(t, a, count*floorBytes+30<<20, 80<<20)
	each(count-100, count, func(i int) error { return fetch(i, 64<<10) })
	for _, g := range cluster.Gateways {
		peakBytes, limitBytes := g.PeakResidentBytes(), int64(memoryBytes/want*count)
		if t.Logf("%s held up to %d MiB", g.Node, peakBytes>>20); peakBytes > limitBytes {
			t.Errorf("that is over %d MiB", limitBytes>>20)
		}
	}
	if open := a.Status().Forwards[0].Connections; open != count {
		t.Errorf("%d of %d connections are left", open, count)
	}
}

func waitCharged(t *testing.T, g *harness.Gateway, leastBytes, mostBytes int) {
	t.Helper()
	harness.Eventually(t, "the charge for forwards on "+g.Node, func() error {
		_, rest, _ := strings.Cut(node{Gateway: g, t: t}.metrics(), `seamgate_memory_pool_used_bytes{pool="forwards"} `)
		figure, _, _ := strings.Cut(rest, "\n")
		got, err := strconv.ParseFloat(figure, 64)
		if err == nil && (int(got) < leastBytes || int(got) > mostBytes) {
			err = fmt.Errorf("%.0f bytes are charged, not %d to %d", got, leastBytes, mostBytes)
		}
		return err
	})
}
