package takeover

import (
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/gateway/internal/accept"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/handover"
	"github.com/seamgate/seamgate/internal/loglimit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fakeGateway records what its succession does to it. The test plays the new process.
type fakeGateway struct {
	*Succession
	t       *testing.T
	answers sync.WaitGroup
	closed  chan struct{}

	mu    sync.Mutex
	calls []string
}

func startGateway(t *testing.T, parent *os.File) *fakeGateway {
	g := &fakeGateway{t: t, closed: make(chan struct{})}
	g.Succession = Start(Incumbent{
		Node: "a", ResumeWindow: time.Minute, Forwarder: g, Parent: parent,
		Offer:    func() *handover.Offer { return &handover.Offer{Node: "a"} },
		Lend:     func() ([]handover.File, error) { return nil, nil },
		StepDown: func() { g.record("step down") },
		Close:    func() { close(g.closed) },
		Log:      zap.NewNop(), Warner: loglimit.NewWarner(zap.NewNop()),
	})
	t.Cleanup(func() { g.End() })
	return g
}

func (g *fakeGateway) record(call string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.calls = append(g.calls, call)
}

func (*fakeGateway) Listeners() []handover.Listener                     { return nil }
func (*fakeGateway) Snapshot(func(handover.Message) error) (int, error) { return 0, nil }
func (g *fakeGateway) Freeze()                                          { g.record("freeze") }
func (g *fakeGateway) Thaw()                                            { g.record("thaw") }
func (g *fakeGateway) LeaveKeeper() error                               { return nil }
func (g *fakeGateway) Abandon()                                         { g.record("abandon") }

func (g *fakeGateway) Advance(func(handover.Message) error) (handover.Snapshotter, error) {
	return g.Snapshot, nil
}

// wantCalls first waits until every connection has been answered.
func (g *fakeGateway) wantCalls(want ...string) {
	g.t.Helper()
	g.answers.Wait()
	if !slices.Equal(g.calls, want) {
		g.t.Fatalf("the gateway was told to %q, want %q", g.calls, want)
	}
}

// hello connects as a new process, and returns the gateway's refusal if it makes no offer.
func (g *fakeGateway) hello(check bool) (handover.Conn, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		g.t.Fatal(err)
	}
	var ends [2]*net.UnixConn
	for i, fd := range fds {
		file := os.NewFile(uintptr(fd), "takeover")
		conn, err := net.FileConn(file)
		if file.Close(); err != nil {
			g.t.Fatal(err)
		}
		ends[i], _ = conn.(*net.UnixConn)
	}
	g.answers.Go(func() { g.Answer(accept.Handshake{Ctx: g.t.Context(), Done: func() {}}, ends[0]) })
	conn := handover.Conn{UnixConn: ends[1]}
	g.t.Cleanup(func() { conn.Close() })
	send(g.t, conn, &handover.Hello{FormatMin: handover.FormatMin, FormatMax: handover.FormatMax, Check: check})
	_, err = handover.Expect[*handover.Offer](conn)
	return conn, err
}

func (g *fakeGateway) offered(check bool) handover.Conn {
	g.t.Helper()
	conn, err := g.hello(check)
	if err != nil {
		g.t.Fatal(err)
	}
	return conn
}

// released plays a new process up to the point at which it would start.
func (g *fakeGateway) released() handover.Conn {
	g.t.Helper()
	conn := g.offered(false)
	send(g.t, conn, &handover.Freeze{}, &handover.Ready{})
	decision, err := handover.Expect[*handover.Go](conn)
	if err == nil {
		handover.Discard(decision)
		_, err = handover.Expect[*handover.Released](conn)
	}
	if err != nil {
		g.t.Fatal(err)
	}
	return conn
}

func send(t *testing.T, conn handover.Conn, messages ...handover.Message) {
	t.Helper()
	for _, m := range messages {
		if err := conn.Send(m); err != nil {
			t.Fatal(err)
		}
	}
}

// frozen is a Forwarder that announces its Freeze.
type frozen struct {
	Forwarder
	now chan struct{}
}

func (f frozen) Freeze() {
	f.Forwarder.Freeze()
	close(f.now)
}

func TestTheSuccessorIsKnownFromGoAndAfterTheEnd(t *testing.T) {
	g := startGateway(t, nil)
	if s := g.Successor(); s != nil {
		t.Fatalf("before any takeover: %+v", s)
	}
	conn := g.released()
	if s := g.Successor(); s == nil || s.PID != os.Getpid() {
		t.Fatalf("after GO: %+v", s)
	}
	send(t, conn, &handover.Serving{})
	<-g.closed
	g.wantCalls("freeze", "step down", "abandon")
	if !g.End() || g.Successor().Err != nil {
		t.Fatalf("after the end: %+v", g.Successor())
	}
	_, err := g.hello(false)
	wantError(t, err, "another takeover has won")
}

func TestASuccessorThatDiesAfterGoIsNotUndone(t *testing.T) {
	g := startGateway(t, nil)
	g.released().Close()
	if !g.End() {
		t.Fatal("the takeover does not count")
	}
	wantError(t, g.Successor().Err, "ended before SERVING")
	g.wantCalls("freeze", "step down", "abandon")
}

func TestAFailureInThePauseThawsAndLetsTheNextProcessIn(t *testing.T) {
	g := startGateway(t, nil)
	send(t, g.offered(false), &handover.Freeze{}, &handover.Refusal{Reason: "no memory"})
	g.wantCalls("freeze", "thaw")
	g.offered(false)
}

func TestTheEndBreaksOffATakeoverInThePause(t *testing.T) {
	g := startGateway(t, nil)
	pause := frozen{g, make(chan struct{})}
	g.gateway.Forwarder = pause
	conn := g.offered(false)
	send(t, conn, &handover.Freeze{})
	<-pause.now
	if g.End() {
		t.Fatal("a takeover counts that was never decided")
	}
	g.record("ended")
	g.wantCalls("freeze", "thaw", "ended")
	if _, err := handover.Expect[*handover.Go](conn); !hungUp(err) {
		t.Errorf("the new process read %v", err)
	}
	_, err := g.Upgrade(t.Context(), admin.UpgradeRequest{Binary: "/bin/true"})
	wantError(t, err, "the gateway is stopping")
}

func TestACheckNeitherWaitsForATakeoverNorHoldsOneUp(t *testing.T) {
	g := startGateway(t, nil)
	before := g.offered(true)
	takeover := g.offered(false)
	send(t, g.offered(true), &handover.Ready{})
	send(t, before, &handover.Ready{})
	_, err := g.hello(false)
	wantError(t, err, "another takeover is in progress")
	takeover.Close()
	g.wantCalls()
}

func TestAFailedUpgradeLetsTheNextProcessIn(t *testing.T) {
	g := startGateway(t, nil)
	for binary, want := range map[string]string{"/no/such/binary": "cannot start the new binary", "/bin/false": "failed its check"} {
		_, err := g.Upgrade(t.Context(), admin.UpgradeRequest{Binary: binary})
		wantError(t, err, want)
		wantError(t, err, "nothing has changed")
	}
	g.offered(false)
}

func TestPIDOneIsToldOfASuccessorOrOfAStop(t *testing.T) {
	for want, takenOver := range map[string]bool{fmt.Sprintf("pid %d\n", os.Getpid()): true, "stopped\n": false} {
		pipe, parent, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		g := startGateway(t, parent)
		if takenOver {
			send(t, g.released(), &handover.Serving{})
		}
		g.End()
		parent.Close()
		if got, err := io.ReadAll(pipe); err != nil || string(got) != want {
			t.Errorf("PID 1 read %q, %v; want %q", got, err, want)
		}
		pipe.Close()
	}
}
