package keeper

import (
	"errors"
	"net"
	"os"
	"runtime"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/rundir"
)

const otherUser = 54321

// openUp does what a careless chmod -R would.
func openUp(t *testing.T, g *harness.Gateway) {
	t.Helper()
	noError(t, errors.Join(os.Chmod(g.Dir, 0o777), os.Chmod(g.Dir+"/..", 0o755)))
}

func TestAnotherUsersKeeperIsGivenNothing(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	r := b.addRoute("tcp")
	b.near.Start()
	b.far.Start()
	b.cluster.WaitMembers()
	p := r.connect()
	openUp(t, b.near)
	cmd := b.near.Command("keep")
	harness.Isolate(t, cmd, otherUser)
	keeper := harness.Start(t, "keeper-near", cmd)
	b.near.WaitStatus("the keeper to be refused", func(s admin.Status) error {
		return harness.Mentions(s.Keeper.Problem, "user 54321", "run it as that user")
	})
	b.near.Stop(syscall.SIGKILL)
	p.client.wantCut()
	if keeper.Exited() {
		t.Fatal("the keeper has ended, so the reset proves nothing")
	}
}

func TestAnotherUserCanTakeNothingFromTheKeeper(t *testing.T) {
	t.Parallel()
	harness.RequireRoot(t, "connect as another user")
	b, routes := startBed(t)
	pairs := connectEach(routes...)
	b.near.Stop(syscall.SIGKILL)
	openUp(t, b.near)
	if descriptors, _ := askKeeper(t, b.near, 0); descriptors == 0 {
		t.Fatal("root's request gave no descriptor either")
	}
	if descriptors, answer := askKeeper(t, b.near, otherUser); descriptors > 0 || harness.Mentions(answer, "user 54321 may not") != nil {
		t.Fatalf("another user got %d descriptors, and %q", descriptors, answer)
	}
	noError(t, os.Chmod(b.near.Dir, 0o700))
	b.near.Start()
	finish(pairs...)
}

// askKeeper sends a gateway's first request as user.
func askKeeper(t *testing.T, g *harness.Gateway, user uintptr) (descriptors int, answer string) {
	t.Helper()
	var conn *net.UnixConn
	dialled := make(chan error)
	go func() {
		// The raw call changes this thread alone, which ends with the goroutine.
		runtime.LockOSThread()
		if _, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, 0, user, 0); errno != 0 {
			dialled <- errno
			return
		}
		var err error
		conn, err = net.DialUnix("unix", nil, &net.UnixAddr{Name: rundir.KeeperSocket(g.Dir)})
		_, _, _ = unix.RawSyscall(unix.SYS_SETRESUID, 0, 0, 0)
		dialled <- err
	}()
	noError(t, <-dialled)
	defer conn.Close()
	noError(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	_, _ = conn.Write([]byte("SGKP\x00\x01\x00\x00")) // a refusal may have come first
	_ = conn.CloseWrite()
	for body, control := make([]byte, 64<<10), make([]byte, 4<<10); ; {
		n, controlBytes, _, _, err := conn.ReadMsgUnix(body, control)
		if err != nil {
			return descriptors, answer
		}
		answer += string(body[:n])
		messages, _ := unix.ParseSocketControlMessage(control[:controlBytes])
		for i := range messages {
			fds, _ := unix.ParseUnixRights(&messages[i])
			for _, fd := range fds {
				descriptors++
				noError(t, unix.Close(fd))
			}
		}
	}
}
