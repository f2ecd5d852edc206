package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/internal/admin"
)

const (
	defaultUpgradeTime = 30 * time.Second
	// maxTailBytes bounds what is kept of a failed check's standard error.
	maxTailBytes = 4 << 10
)

var _ admin.Upgrader = (*Gateway)(nil)

// Upgrade has a binary check itself against this gateway and then, unless the
// request is only for that, take it over. The binary gets this process's
// arguments, environment, working directory and output.
func (g *Gateway) Upgrade(ctx context.Context, req admin.UpgradeRequest) (admin.Upgrade, error) {
	if !filepath.IsAbs(req.Binary) {
		return admin.Upgrade{}, fmt.Errorf("the binary's path %q is not absolute", req.Binary)
	}
	limit := cmp.Or(req.Timeout, defaultUpgradeTime)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("%s was not ready within %v, and has been killed", req.Binary, limit))
	defer cancel()

	s := &g.succession
	s.mu.Lock()
	t, err := s.take(ctx)
	if err != nil {
		s.mu.Unlock()
		return admin.Upgrade{}, err
	}
	t.outcomes = make(chan outcome, 1)
	// The lock is held from here to each start, so that the turn always has a process.
	defer s.mu.Unlock()
	defer s.giveBack()

	o := s.runCheck(t, req.Binary)
	if o.err == nil && !req.Check {
		o = s.runSuccessor(t, req.Binary)
	}
	if o.err != nil && !o.result.TakenOver {
		o.err = fmt.Errorf("%w\nnothing has changed: node %s still runs in process %d", o.err, g.cfg.Name, os.Getpid())
	}
	return o.result, o.err
}

func successorCommand(binary string, flags ...string) *exec.Cmd {
	args := slices.DeleteFunc(slices.Clone(os.Args[1:]), func(arg string) bool { return arg == "--takeover" })
	return exec.Command(binary, slices.Concat(args, []string{"--takeover"}, flags)...)
}

// start gives the turn to a new process. The channel is closed when that has
// ended. It is not reaped: if it takes over, its status belongs to its next parent.
func (t *turn) start(cmd *exec.Cmd) (<-chan struct{}, error) {
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("cannot start the new binary: %w", err)
	}
	pid, exited := cmd.Process.Pid, make(chan struct{})
	t.pid = pid
	go func() {
		defer close(exited)
		for errors.Is(unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
			continue
		}
	}()
	return exited, nil
}

// runCheck and runSuccessor need the lock, and release it while they wait.
func (s *succession) runCheck(t *turn, binary string) outcome {
	cmd, stderr := successorCommand(binary, "--check"), new(tail)
	cmd.Stderr, cmd.WaitDelay = stderr, time.Second
	exited, err := t.start(cmd)
	if err != nil {
		return outcome{err: err}
	}
	s.mu.Unlock()
	defer s.mu.Lock()
	select {
	case <-exited:
	case <-t.ctx.Done():
		_ = cmd.Process.Kill()
	}
	if err := cmd.Wait(); err != nil {
		return outcome{err: interrupted(t.ctx, fmt.Errorf("%s failed its check (%w): %s", binary, err, stderr))}
	}
	// Its last word may still be on its way through this process.
	select {
	case o := <-t.outcomes:
		return o
	case <-time.After(frozenStepTime):
		return outcome{err: fmt.Errorf("%s exited without asking this gateway: it must be seamgate with hot takeover, or a script that execs it", binary)}
	}
}

func (s *succession) runSuccessor(t *turn, binary string) outcome {
	cmd := successorCommand(binary)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	exited, err := t.start(cmd)
	if err != nil {
		return outcome{err: err}
	}
	s.mu.Unlock()
	defer s.mu.Lock()
	var o outcome
	select {
	case o = <-t.outcomes:
	case <-exited:
		o = s.revoke(t)
	case <-t.ctx.Done():
		o = s.revoke(t)
	}
	if o.result.TakenOver {
		return o
	}
	// Its copies of the descriptors would keep sockets open that this process closes.
	_ = cmd.Process.Kill()
	_ = cmd.Wait() // ProcessState has the answer
	if o.err == nil {
		o.err = interrupted(t.ctx, fmt.Errorf("%s ended before it connected (%v): see the gateway's log", binary, cmd.ProcessState))
	}
	return o
}

// revoke shuts the turn's process out, or waits for its outcome if it is too late for that.
func (s *succession) revoke(t *turn) outcome {
	s.mu.Lock()
	connected := t.connected
	t.connected = true
	s.mu.Unlock()
	if connected {
		return <-t.outcomes
	}
	return outcome{}
}

// tail keeps the end of what is written to it.
type tail struct{ bytes []byte }

func (t *tail) Write(p []byte) (int, error) {
	t.bytes = append(t.bytes, p...)
	t.bytes = t.bytes[max(len(t.bytes)-maxTailBytes, 0):]
	return len(p), nil
}

func (t *tail) String() string {
	return cmp.Or(strings.TrimSpace(string(t.bytes)), "it gave no reason")
}
