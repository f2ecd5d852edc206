//go:build lab

package rc

import (
	"context"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/seamgate/seamgate/e2e/lab"
)

// patience only turns a hang into a failure.
const patience = 2 * time.Minute

const module = "github.com/seamgate/seamgate/"

var programs = []lab.Program{
	{Name: "rc.test", Go: []string{"test", "-c", "-vet=off", "-tags=rc,lab", module + "fabric/rc"}},
}

var shared struct {
	once sync.Once
	lab  *lab.Lab
	err  error
}

func TestMain(m *testing.M) {
	code := m.Run()
	if shared.lab != nil {
		if err := shared.lab.Close(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

// scene is one test's use of the lab.
type scene struct {
	testing.TB
	ctx  context.Context
	a, b *lab.Host
}

func newScene(tb testing.TB) *scene {
	tb.Helper()
	if err := lab.Missing(); err != nil {
		lacks(tb, err)
	}
	shared.once.Do(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 5*patience)
		defer cancel()
		shared.lab, shared.err = lab.Start(ctx, programs...)
	})
	// Cleanups use this context too, so it is not the test's.
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	tb.Cleanup(cancel)
	s := &scene{TB: tb, ctx: ctx}
	s.must(shared.err)
	s.a, s.b = shared.lab.A, shared.lab.B
	s.must(s.a.Boot(ctx))
	s.must(s.b.Boot(ctx))
	tb.Cleanup(func() {
		if tb.Failed() {
			tb.Logf("consoles:\n%s\n%s", s.a.Console(), s.b.Console())
		}
	})
	return s
}

func lacks(tb testing.TB, err error) {
	tb.Helper()
	if os.Getenv("CI") == "true" {
		tb.Fatal(err)
	}
	tb.Skip(err)
}

func (s *scene) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scene) run(h *lab.Host, argv ...string) string {
	s.Helper()
	out, err := h.Run(s.ctx, argv...)
	s.must(err)
	return out
}

func (s *scene) deviceCounters(h *lab.Host) map[string]int64 {
	s.Helper()
	counters, err := h.DeviceCounters(s.ctx)
	s.must(err)
	return counters
}

// packets returns how many packets the host's devices have received, by the
// name that Soft-RoCE or a NIC gives that counter.
func (s *scene) packets(h *lab.Host) int64 {
	s.Helper()
	counters := s.deviceCounters(h)
	return counters["rcvd_pkts"] + counters["port_rcv_packets"]
}
