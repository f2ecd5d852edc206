package keeper

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/fabric/shm"
	"github.com/seamgate/seamgate/internal/rundir"
	"github.com/seamgate/seamgate/internal/testwait"
)

func TestSuccessorGetsAllThatWasHeldAndNotReleased(t *testing.T) {
	dir := newDir(t)
	startKeeper(t, dir)
	g, names := newGateway(t, dir, time.Hour), numbered(2*maxDescriptors+10)
	g.offer(names[:maxDescriptors+5]...)
	g.Start()
	g.offer(names[maxDescriptors+5:]...)
	if !g.Release(&g.pipes[names[0]].Item) {
		t.Error("Release knows of no copy")
	}
	g.awaitAttached()
	if got := g.Status().Connections; got != len(names)-1 {
		t.Errorf("status counts %d connections, want %d", got, len(names)-1)
	}
	g.end()
	g.awaitClosed(names[0])
	g.wantTaken(names[1:]...)
	g.wantTaken(names[1:]...) // the first may have failed to start
}

func TestNewGatewayReplacesAndDropsWhatTheLastLeft(t *testing.T) {
	dir := newDir(t)
	startKeeper(t, dir)
	old, next := newGateway(t, dir, time.Hour), newGateway(t, dir, time.Hour)
	old.offer("journal", "stray")
	old.Start()
	// As in a takeover, it speaks while the old one is still connected.
	next.offer("journal")
	next.Start()
	next.end()
	old.end()
	next.wantTaken("journal")
	old.awaitClosed("journal")
	old.awaitClosed("stray")
}

func TestEachNewKeeperIsGivenEverything(t *testing.T) {
	dir := newDir(t)
	g := newGateway(t, dir, time.Hour)
	g.offer("a", "b")
	g.Start()
	if g.wantTaken(); g.Release(&g.pipes["b"].Item) || g.Connected() || g.Status() != (Status{}) {
		t.Errorf("with no keeper, the status is %+v", g.Status())
	}
	stop := startKeeper(t, dir)
	g.awaitAttached()
	stop()
	testwait.Until(t, "the gateway misses its keeper", func() bool { return !g.Status().Attached })
	g.offer("c")
	startKeeper(t, dir)
	g.awaitAttached()
	g.end()
	g.wantTaken("a", "c")
}

func TestEverythingIsClosedAfterTheResumeWindow(t *testing.T) {
	dir := newDir(t)
	startKeeper(t, dir)
	g := newGateway(t, dir, 50*time.Millisecond)
	g.offer("a")
	g.Start()
	g.end()
	testwait.Until(t, "the window ends, however often a start fails", func() bool { return len(g.taken()) == 0 })
	g.awaitClosed("a")
}

func TestLetGoEmptiesTheKeeperUntilResume(t *testing.T) {
	for _, want := range [][]string{nil, {"a"}} {
		dir := newDir(t)
		startKeeper(t, dir)
		g := newGateway(t, dir, time.Hour)
		g.offer("a")
		g.Start()
		g.Pause()
		if must(t, g.LetGo()); want != nil {
			g.Resume()
		}
		g.end()
		g.wantTaken(want...)
	}
}

func TestKeeperThatDoesNotReadHoldsNothingUp(t *testing.T) {
	dir := newDir(t)
	frozen, err := shm.Listen(rundir.KeeperSocket(dir))
	must(t, err)
	defer frozen.Close()
	g := newGateway(t, dir, time.Hour)
	g.offer("a")
	g.Start()
	var item Item
	for range 5000 {
		g.Hold(&item, "short", g.pipes["a"].writer, true)
		g.Flush()
		g.Release(&item)
	}
	g.mu.Lock()
	queued := len(g.releases)
	g.mu.Unlock()
	if status := g.Status(); status.Attached || queued > 1 {
		t.Errorf("%d releases wait, and the status is %+v", queued, status)
	}
	g.Pause()
	if err := g.LetGo(); err == nil || !strings.Contains(err.Error(), "stop the keeper") {
		t.Errorf("LetGo returns %v, want an error with the remedy", err)
	}
}

func TestKeeperAtItsLimitKeepsTheOldestAndStillAnswers(t *testing.T) {
	dir := newDir(t)
	self, err := os.Executable()
	must(t, err)
	child := exec.CommandContext(t.Context(), self)
	child.Env, child.Stderr = append(os.Environ(), childDir+"="+dir), os.Stderr
	must(t, child.Start())
	t.Cleanup(func() { _ = child.Wait() }) // killed with the test's context
	awaitSocket(t, dir)
	g, names := newGateway(t, dir, time.Hour), numbered(childLimit+50)
	g.offer(names...)
	g.Start()
	testwait.Until(t, "the status has the problem", func() bool {
		problem := g.Status().Problem
		return problem != nil && strings.Contains(problem.Error(), "ulimit -n")
	})
	g.mu.Lock()
	g.beginRoundLocked() // as a retry does
	g.mu.Unlock()
	g.end()
	if got := g.taken(); len(got) < childLimit/2 || !slices.Equal(got, names[:len(got)]) {
		t.Errorf("the keeper has %d descriptors, want the oldest %d or more", len(got), childLimit/2)
	}
}

func TestSecondKeeperIsRefusedAndLostFilesAreMadeAnew(t *testing.T) {
	dir := newDir(t)
	startKeeper(t, dir)
	g := newGateway(t, dir, time.Hour)
	g.offer("a")
	g.Start()
	g.awaitAttached()
	g.end()
	must(t, errors.Join(os.Remove(rundir.KeeperLock(dir)), os.Remove(rundir.KeeperSocket(dir))))
	awaitSocket(t, dir)
	if err := Run(t.Context(), dir, zap.NewNop()); !errors.As(err, new(*displacedError)) {
		t.Errorf("a second keeper gets %v", err)
	}
	g.wantTaken("a")
}

func TestFIFOInThePlaceOfTheLockDoesNotHangTheKeeper(t *testing.T) {
	dir := newDir(t)
	must(t, unix.Mkfifo(rundir.KeeperLock(dir), 0o600))
	startKeeper(t, dir)
	newGateway(t, dir, time.Hour).wantTaken()
}

func TestLinksInTheDirectoryAreNotFollowed(t *testing.T) {
	dir := newDir(t)
	private, absent := filepath.Join(dir, "private"), filepath.Join(dir, "absent")
	must(t, errors.Join(os.WriteFile(private, nil, 0o600), os.Symlink(private, rundir.KeeperSocket(dir)), os.Symlink(absent, rundir.KeeperLock(dir))))
	err := openToAll(rundir.KeeperSocket(dir))
	if info, _ := os.Stat(private); err == nil || info.Mode() != fs.FileMode(0o600) {
		t.Errorf("got %v, and the link's target has mode %v", err, info.Mode())
	}
	if err := Run(t.Context(), dir, zap.NewNop()); err == nil || exists(absent) {
		t.Errorf("with a link for a lock, Run returns %v", err)
	}
}

func TestOtherUsersAreRefused(t *testing.T) {
	s, own := &socket{dir: newDir(t)}, uint32(os.Geteuid())
	must(t, os.WriteFile(rundir.LockFile(s.dir), nil, 0o600))
	for uid, want := range map[uint32]bool{0: true, own: true, own + 1: false} {
		if err := s.admit(&unix.Ucred{Uid: uid}); (err == nil) != want {
			t.Errorf("user %d gets %v", uid, err)
		}
	}
}
