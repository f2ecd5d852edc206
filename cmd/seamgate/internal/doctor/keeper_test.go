package doctor

import (
	"context"
	"errors"
	"net"
	"os"
	"strings"
	"testing"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/fabric/shm"
	"github.com/seamgate/seamgate/gateway"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/rundir"
	"github.com/seamgate/seamgate/internal/testbed"
	"github.com/seamgate/seamgate/internal/testwait"
)

func forwardFrom(address string) []gateway.Forward {
	return []gateway.Forward{{Address: gateway.Address{Network: "tcp", Address: address}, Target: ident.Target{Service: "pg", Node: "b"}}}
}

func TestTheDoctorSaysWhetherConnectionsAreProtected(t *testing.T) {
	t.Parallel()
	a := testbed.Start(t, "a", func(cfg *gateway.Config) { cfg.Forward = forwardFrom("127.0.0.1:0") })
	want(t, examine(t, a.Config), "keeper", Note, "none runs", "seamgate keep --dir "+a.Config.Dir)

	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- gateway.Keep(ctx, a.Config.Dir, zap.NewNop()) }()
	defer func() { stop(); must(t, <-ended) }()
	testwait.Until(t, "the keeper to attach", func() bool { return a.Status().Keeper.Attached })
	want(t, examine(t, a.Config), "keeper", OK, "it protects", "")

	cfg := a.Config
	cfg.Listen, cfg.Forward = "127.0.0.1:0", forwardFrom(a.Status().Forwards[0].Address)
	a.Stop()
	r := examine(t, cfg)
	want(t, r, "keeper", Note, "one runs", "start the gateway")
	want(t, r, "ports", Note, "the keeper holds it", "start the gateway")
	if r.Count(Failure) > 0 {
		t.Errorf("findings %+v", r.Findings)
	}

	cfg.Dir = t.TempDir()
	if g, err := gateway.Start(cfg, zap.NewNop()); err == nil {
		t.Error("a gateway of another directory has started", g.Close())
	} else if !errors.Is(err, unix.EADDRINUSE) || !strings.Contains(err.Error(), "keeper") {
		t.Errorf("a start in another directory says: %v", err)
	}
}

func TestTheDoctorFindsAKeeperWithoutConnectingToIt(t *testing.T) {
	t.Parallel()
	cfg := newNode(t)
	must(t, os.Mkdir(cfg.Dir, 0o700))
	listener, err := shm.Listen(rundir.KeeperSocket(cfg.Dir))
	must(t, err)
	defer listener.Close()
	want(t, examine(t, cfg), "keeper", Note, "one runs", "start the gateway")
	for keeper, detail := range map[admin.Keeper]string{{}: "has not attached", {Problem: "it is full: raise its limit"}: "not protected: it is full"} {
		e := exam{cfg: cfg, running: &admin.Status{Keeper: keeper}}
		e.checkKeeper()
		want(t, e.Report, "keeper", Warning, detail, "")
	}
	raw, err := listener.SyscallConn()
	must(t, err)
	must(t, raw.Control(func(fd uintptr) {
		if _, _, err := unix.Accept(int(fd)); !errors.Is(err, unix.EAGAIN) {
			t.Errorf("a connection was made: accept gives %v", err)
		}
	}))

	// The socket file of a keeper that was killed excuses no busy port.
	listener.SetUnlinkOnClose(false)
	must(t, listener.Close())
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer busy.Close()
	cfg.Forward = forwardFrom(busy.Addr().String())
	want(t, examine(t, cfg), "ports", Failure, "in use", "stop what")
}
