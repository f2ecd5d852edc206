package keeper

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"
	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/fabric/fabrictest"
	"github.com/seamgate/seamgate/internal/testwait"
)

// childDir has the test binary be a keeper that may open childLimit files.
const (
	childDir   = "SEAMGATE_TEST_KEEPER_DIR"
	childLimit = 600
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(childDir); dir != "" {
		err := unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: childLimit, Max: childLimit})
		if err == nil {
			err = Run(context.Background(), dir, zap.NewNop())
		}
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	goleak.VerifyTestMain(m)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newDir comes first in a test, which then may leave no descriptor open, and so is not parallel.
func newDir(t *testing.T) string {
	dir, before := t.TempDir(), fabrictest.Descriptors(t)
	t.Cleanup(func() {
		if leaked := fabrictest.Descriptors(t) - before; leaked > 0 {
			t.Errorf("%d descriptors are left open", leaked)
		}
	})
	return dir
}

func awaitSocket(t *testing.T, dir string) {
	t.Helper()
	testwait.Until(t, "the keeper listens", func() bool {
		w, err := dial(dir)
		if err == nil {
			w.close()
		}
		return err == nil
	})
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func startKeeper(t *testing.T, dir string) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := Run(ctx, dir, zap.NewNop()); err != nil {
			t.Error(err)
		}
	}()
	stop = func() { cancel(); <-done }
	t.Cleanup(stop)
	awaitSocket(t, dir)
	return stop
}

// gateway is a Client, and the pipes whose writing ends it offers.
type gateway struct {
	*Client
	t     *testing.T
	pipes map[string]*pipe
}

type pipe struct {
	Item
	reader, writer int
}

func newGateway(t *testing.T, dir string, window time.Duration) *gateway {
	g := &gateway{NewClient(Config{Dir: dir, ResumeWindow: window, Log: zap.NewNop()}, false), t, make(map[string]*pipe)}
	t.Cleanup(func() {
		g.end()
		for _, p := range g.pipes {
			_ = unix.Close(p.reader)
		}
	})
	return g
}

func (g *gateway) offer(names ...string) {
	for _, name := range names {
		var ends [2]int
		must(g.t, unix.Pipe2(ends[:], unix.O_CLOEXEC))
		p := &pipe{reader: ends[0], writer: ends[1]}
		g.pipes[name] = p
		g.Hold(&p.Item, name, p.writer, true)
	}
	g.Flush()
}

func (g *gateway) awaitAttached() {
	g.t.Helper()
	testwait.Until(g.t, "the keeper holds everything", func() bool { return g.Status().Attached })
}

// end leaves the keeper with the only copies.
func (g *gateway) end() {
	g.Close()
	for _, p := range g.pipes {
		_ = unix.Close(p.writer)
		p.writer = -1
	}
}

func (g *gateway) awaitClosed(name string) {
	g.t.Helper()
	testwait.Until(g.t, "the keeper has closed "+name, func() bool {
		n, _ := unix.Poll([]unix.PollFd{{Fd: int32(g.pipes[name].reader)}}, 0)
		return n > 0
	})
}

// taken returns the names that a successor gets, each of which must be for the right pipe.
func (g *gateway) taken() []string {
	g.t.Helper()
	taken, err := Take(g.cfg.Dir)
	must(g.t, err)
	defer closeAll(slices.Collect(maps.Values(taken)))
	for name, fd := range taken {
		var got, want unix.Stat_t
		if p := g.pipes[name]; p == nil || unix.Fstat(fd, &got) != nil || unix.Fstat(p.reader, &want) != nil || got.Ino != want.Ino {
			g.t.Errorf("%q is not what was given under that name", name)
		}
	}
	return slices.Sorted(maps.Keys(taken))
}

func (g *gateway) wantTaken(want ...string) {
	g.t.Helper()
	if got := g.taken(); !slices.Equal(got, want) {
		g.t.Errorf("the keeper gives %d names, %.100s; want %d", len(got), fmt.Sprint(got), len(want))
	}
}

func numbered(count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf("socket %04d", i))
	}
	return names
}
