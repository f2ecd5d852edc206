//go:build lab

package rc

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/seamgate/seamgate/e2e/lab"
)

// patience only turns a hang into a failure.
const patience = 4 * time.Minute

const module = "github.com/seamgate/seamgate/"

var programs = []lab.Program{
	{Name: "rc.test", Go: []string{"test", "-c", "-vet=off", "-tags=rc,lab", module + "fabric/rc"}},
	{Name: "seamgate", Go: []string{"build", "-tags=rc", module + "cmd/seamgate"}},
	{Name: "load", Go: []string{"build", module + "internal/load/cmd"}},
	{Name: "labclient", Go: []string{"build", module + "e2e/rc/labclient"}},
	{Name: "rawlink", Go: []string{"build", "-tags=rc", module + "e2e/rc/rawlink"}},
	{Name: "classes", Go: []string{"build", module + "e2e/rc/classes"}},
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

	inspectors map[*lab.Host]*helper
}

func newScene(tb testing.TB) *scene {
	tb.Helper()
	if err := lab.Missing(); err != nil {
		lacks(tb, err)
	}
	shared.once.Do(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 3*patience)
		defer cancel()
		shared.lab, shared.err = lab.Start(ctx, programs...)
	})
	// Cleanups use this context too, so it is not the test's.
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	tb.Cleanup(cancel)
	s := &scene{TB: tb, ctx: ctx, inspectors: map[*lab.Host]*helper{}}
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

// needGuests skips a test that would disturb real hosts.
func (s *scene) needGuests() {
	s.Helper()
	if !s.a.IsGuest() {
		s.Skip("only guests have their power cut or their devices changed")
	}
}

// start runs a program until the test ends.
func (s *scene) start(h *lab.Host, argv ...string) *lab.Process {
	p := h.Start(argv...)
	s.Cleanup(func() {
		if s.Failed() {
			s.Logf("%s: %s\n%s", h.Name, argv, p.Stderr())
		}
		p.Signal(syscall.SIGKILL)
		_, _ = p.Wait(s.ctx) // its host may have lost power
	})
	return p
}

// eventually waits until check returns nil.
func (s *scene) eventually(check func() error) {
	s.Helper()
	tick := time.NewTicker(100 * time.Millisecond)
	defer tick.Stop()
	for err := check(); err != nil; err = check() {
		select {
		case <-tick.C:
		case <-s.ctx.Done():
			s.Fatalf("gave up waiting: %v", err)
		}
	}
}

// disturb runs a script that changes a guest, and returns a function that runs
// the one that mends it. A test that fails in between has the guest rebooted.
func (s *scene) disturb(h *lab.Host, harm, remedy string) (mend func()) {
	s.Helper()
	s.needGuests()
	mended := false
	s.Cleanup(func() {
		if !mended {
			h.PowerCut()
		}
	})
	s.run(h, "sh", "-ec", harm)
	return func() {
		s.Helper()
		s.run(h, "sh", "-ec", remedy)
		mended = true
	}
}

func (s *scene) removeDevice(h *lab.Host) (mend func()) {
	s.Helper()
	return s.disturb(h, "rdma link del rxe0", "rdma link add rxe0 type rxe netdev eth0")
}

func (s *scene) wantText(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.Errorf("%q lacks %q", text, part)
		}
	}
}
