package e2e

import (
	"errors"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/handover"
	"github.com/seamgate/seamgate/internal/rundir"
)

// takeoverSteps is the conversation of a gateway with one forward and one connection.
var takeoverSteps = []struct {
	kind    handover.Kind
	fromNew bool
}{
	{handover.KindHello, true}, {handover.KindOffer, false}, {handover.KindListener, false},
	{handover.KindAdvance, true}, {handover.KindEndpoint, false}, {handover.KindSockets, false}, {handover.KindAdvance, false},
	{handover.KindFreeze, true}, {handover.KindEndpoint, false}, {handover.KindSockets, false}, {handover.KindReady, true},
	{handover.KindGo, false}, {handover.KindReleased, false}, {handover.KindServing, true},
}

// heldTakeover is a real new process whose messages the test passes on, one by one.
type heldTakeover struct {
	*harness.Process
	t            *testing.T
	toOld, toNew handover.Conn
	passed       int
	// noneDue is set if the connection has not changed since the advance, so that no SOCKETS comes.
	noneDue bool
}

func holdTakeover(t *testing.T, g *harness.Gateway) *heldTakeover {
	t.Helper()
	// A gateway that ran meanwhile could find its socket replaced, and make it again.
	g.Freeze()
	defer g.Signal(syscall.SIGCONT)
	path := rundir.TakeoverSocket(g.Dir)
	toOld, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: path})
	noError(t, errors.Join(err, os.Rename(path, path+".real")))
	ln, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	noError(t, err)
	h := &heldTakeover{t: t, Process: harness.Start(t, "gateway-"+g.Node, g.RunCommand("--takeover"))}
	limit := time.Now().Add(harness.Patience)
	noError(t, ln.SetDeadline(limit))
	toNew, err := ln.AcceptUnix()
	noError(t, err)
	noError(t, errors.Join(ln.Close(), os.Rename(path+".real", path), toOld.SetDeadline(limit), toNew.SetDeadline(limit)))
	h.toOld, h.toNew = handover.Conn{UnixConn: toOld}, handover.Conn{UnixConn: toNew}
	t.Cleanup(h.hangUp)
	return h
}

func (h *heldTakeover) hangUp() { _, _ = h.toOld.Close(), h.toNew.Close() }

// stepsThrough counts the steps up to and including the last of that kind.
func stepsThrough(kind handover.Kind) (count int) {
	for i, step := range takeoverSteps {
		if step.kind == kind {
			count = i + 1
		}
	}
	return count
}

func (h *heldTakeover) passThrough(last handover.Kind) { h.passSteps(stepsThrough(last)) }

// passSteps passes messages on until count steps have been taken.
func (h *heldTakeover) passSteps(count int) {
	h.t.Helper()
	for ; h.passed < count; h.passed++ {
		step, from, to := takeoverSteps[h.passed], h.toOld, h.toNew
		if step.kind == handover.KindSockets && h.noneDue {
			continue
		}
		if step.fromNew {
			from, to = to, from
		}
		m, err := from.Receive()
		if err != nil || m.Kind() != step.kind {
			h.t.Fatalf("got %+v, %v where %v was due", m, err, step.kind)
		}
		if head, ok := m.(*handover.Endpoint); ok {
			h.noneDue = h.passed >= stepsThrough(handover.KindFreeze) && head.Sockets == 0
		}
		noError(h.t, to.Send(m))
		handover.Discard(m)
	}
}

func (h *heldTakeover) kill() {
	h.Stop(syscall.SIGKILL)
	h.hangUp()
}

// wantUnchanged waits for the old gateway's verdict on its nth failed takeover,
// and requires that it serves as before.
func (b *takeoverBed) wantUnchanged(f *echoFlow, failures int) {
	b.t.Helper()
	harness.Eventually(b.t, "the old gateway to give the takeover up", func() error {
		if strings.Count(b.near.Log(), "this gateway carries on") < failures {
			return errors.New("its log does not say so")
		}
		return nil
	})
	f.progress()
	if pid := b.near.Status().PID; pid != b.near.PID() {
		b.t.Fatalf("process %d answers in place of the old gateway", pid)
	}
}

func TestNewProcessKilledAtEachStepBeforeGoChangesNothing(t *testing.T) {
	b := startTakeoverBed(t)
	f := b.flow()
	for steps := range stepsThrough(handover.KindReady) {
		t.Log("killed after", takeoverSteps[:steps])
		h := holdTakeover(t, b.near)
		h.passSteps(steps)
		h.kill()
		// Before HELLO it is a stray connection, and counts as no takeover.
		b.near.WaitLog("ended before HELLO")
		b.wantUnchanged(f, steps)
	}

	t.Log("killed after READY, with GO not yet written")
	h := holdTakeover(t, b.near)
	h.passThrough(handover.KindSockets)
	h.Stop(syscall.SIGKILL)
	noError(t, errors.Join(h.toOld.CloseRead(), h.toOld.Send(&handover.Ready{})))
	b.near.WaitLog("ended before GO")
	b.wantUnchanged(f, stepsThrough(handover.KindReady))

	takeOverByHand(t, b.near)
	b.finish(f)
	b.finish(b.flow())
}

func TestNewProcessThatHangsInThePauseIsGivenUp(t *testing.T) {
	t.Parallel()
	b := startTakeoverBed(t)
	f := b.flow()
	h := holdTakeover(t, b.near)
	h.passThrough(handover.KindSockets)
	waiting, err := net.Dial("tcp", b.address)
	noError(t, err)
	defer waiting.Close()
	b.near.WaitLog("did not reach READY in time")
	b.wantUnchanged(f, 1)

	// When it wakes, it is told no, and its exit harms nothing.
	refusal, err := h.toOld.Receive()
	noError(t, err)
	noError(t, h.toNew.Send(refusal))
	if code := h.Wait().ExitCode(); code != 1 {
		t.Errorf("the new process ended with status %d", code)
	}
	b.finish(f)
	_, err = waiting.Write([]byte("x"))
	noError(t, errors.Join(err, waiting.SetDeadline(time.Now().Add(harness.Patience))))
	_, err = waiting.Read(make([]byte, 1))
	noError(t, err)
}

func TestNewProcessKilledAfterGoResetsBothEnds(t *testing.T) {
	t.Parallel()
	for _, last := range []handover.Kind{handover.KindGo, handover.KindReleased, handover.KindServing} {
		t.Run(last.String(), func(t *testing.T) {
			b := newTakeoverBed(t, "tcp")
			b.far.Flags = append(b.far.Flags, "--forward", harness.Address(t)+"=unused")
			b.start()
			f := b.flow()
			h := holdTakeover(t, b.far)
			h.passThrough(last)
			h.kill()
			wantResetError(t, "the server's", b.endings)
			if state := b.far.Wait(); state.Success() != (last == handover.KindServing) {
				t.Errorf("the old process ended with %v", state)
			}
			b.far.Start()
			wantResetError(t, "the client's", f.ended)
			b.finish(b.flow())
		})
	}
}

func TestOldProcessStoppedInThePauseBreaksTheTakeoverOff(t *testing.T) {
	b := startTakeoverBed(t)
	f := b.flow()
	h := holdTakeover(t, b.near)
	h.passThrough(handover.KindSockets)
	b.near.Stop(syscall.SIGTERM)
	h.hangUp()
	if code := h.Wait().ExitCode(); code != 1 {
		t.Errorf("the new process ended with status %d", code)
	}
	wantResetError(t, "the client's", f.ended)
}

func TestSecondTakeoverIsToldOfTheFirst(t *testing.T) {
	b := startTakeoverBed(t)
	f := b.flow()
	first := holdTakeover(t, b.near)
	first.passThrough(handover.KindListener)
	binary := harness.Today(t).Seamgate(t)
	wantFailedCommand(t, harness.Run(t, b.near.RunCommand("--takeover")), "another takeover is in progress")
	wantFailedCommand(t, harness.Run(t, b.near.Command("upgrade", "--binary", binary)), "another takeover is in progress")
	harness.Output(t, b.near.Command("reload")) // which changes no route
	first.passThrough(handover.KindServing)
	if state := b.near.Wait(); !state.Success() || b.near.Status().PID != first.PID() {
		t.Fatalf("the old process ended with %v, and process %d answers", state, b.near.Status().PID)
	}
	b.finish(f)
}

func TestUpgradeToABadBinaryChangesNothing(t *testing.T) {
	t.Parallel()
	b := startTakeoverBed(t)
	f := b.flow()
	pidFile := harness.Dir(t) + "/pid"
	hang, passCheck := "echo $$ >"+pidFile+"; exec sleep 600", `[ "$checking" ] && exec $real "$@"; `
	for _, bad := range []struct{ binary, timeout, says string }{
		{harness.Dir(t) + "/missing", "1m", "no such file"},
		{wrapperScript(t, "exit 3"), "1m", "exit status 3"},
		{wrapperScript(t, "exit 0"), "1m", "without asking this gateway"},
		{wrapperScript(t, `exec $real "$@" --memory 1`), "1m", "memory"},
		{wrapperScript(t, passCheck+"exit 4"), "1m", "exit status 4"},
		{wrapperScript(t, passCheck+`exec $real "$@" --forward `+b.far.Listen+"=x"), "1m", "in use"},
		{wrapperScript(t, hang), "1s", "not ready within 1s"},
		{wrapperScript(t, passCheck+hang), "2s", "not ready within 2s"},
	} {
		wantFailedCommand(t, harness.Run(t, b.near.Command("upgrade", "--binary", bad.binary, "--timeout", bad.timeout)), bad.says, "nothing has changed")
		b.wantUnchanged(f, 0)
		if text, err := os.ReadFile(pidFile); err == nil {
			if _, err := os.Stat("/proc/" + strings.TrimSpace(string(text)) + "/stat"); err == nil {
				t.Errorf("the process that hung, %s, is still there", text)
			}
			noError(t, os.Remove(pidFile))
		}
	}
	upgradeTo(t, b.near, harness.Today(t).Seamgate(t))
	b.finish(f)
}

func TestAnotherUserMayNeitherTakeOverNorUpgrade(t *testing.T) {
	harness.RequireRoot(t, "to run a command as another user")
	const nobody = 65534
	g := harness.NewCluster(t).Start("a")
	// Even with every file opened up.
	for _, path := range []string{g.Dir + "/..", g.Dir, rundir.TakeoverSocket(g.Dir), rundir.AdminSocket(g.Dir)} {
		noError(t, os.Chmod(path, 0o777))
	}
	takeover, upgrade := g.RunCommand("--takeover"), g.Command("upgrade", "--binary", g.Build.Seamgate(t))
	takeover.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	upgrade.SysProcAttr = takeover.SysProcAttr
	wantFailedCommand(t, harness.Run(t, takeover), "user "+strconv.Itoa(nobody)+" may not replace")
	wantFailedCommand(t, harness.Run(t, upgrade), "user "+strconv.Itoa(nobody)+" may not")
	g.Stop(syscall.SIGTERM)
}
