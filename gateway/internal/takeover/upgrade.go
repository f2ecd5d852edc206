package takeover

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

	"github.com/seamgate/seamgate/gateway/internal/host"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/bounded"
)

const (
	defaultUpgradeTime = 30 * time.Second
	// maxTailBytes bounds what is kept of a failed check's standard error.
	maxTailBytes = 4 << 10
)

// Upgrade has a binary check itself against this gateway and then, unless the
// request is only for that, take it over. The binary gets this process's
// arguments, environment, working directory and output.
func (s *Succession) Upgrade(ctx context.Context, req admin.UpgradeRequest) (admin.Upgrade, error) {
	if !filepath.IsAbs(req.Binary) {
		return admin.Upgrade{}, fmt.Errorf("the binary's path %q is not absolute", req.Binary)
	}
	limit := cmp.Or(req.Timeout, defaultUpgradeTime)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("%s was not ready within %v, and has been killed", describe(req.Binary), limit))
	defer cancel()

	if err := readAhead(req.Binary); err != nil {
		return admin.Upgrade{}, fmt.Errorf("%w\nnothing has changed: node %s still runs in process %d", err, s.gateway.Node, os.Getpid())
	}

	// One request reserves and starts, so that an attempt always has a process to name.
	var a *attempt
	var o outcome
	check, stderr := successorProcess(req.Binary, "--check"), new(tail)
	check.Stderr, check.WaitDelay = stderr, time.Second
	if err := s.try(func(st *state) (err error) {
		if a, err = st.reserve(ctx); err == nil {
			o.err = check.startFor(a)
		}
		return err
	}); err != nil {
		return admin.Upgrade{}, err
	}
	defer s.do((*state).release)

	if o.err == nil {
		o = awaitCheck(a, check, describe(req.Binary), stderr)
	}
	if o.err == nil && !req.Check {
		o = s.runSuccessor(a, req.Binary)
	}
	if o.err != nil && !o.result.TakenOver {
		o.err = fmt.Errorf("%w\nnothing has changed: node %s still runs in process %d", o.err, s.gateway.Node, os.Getpid())
	}
	if req.Binary == admin.RunningBinary {
		o.result.Warning, _ = bounded.Call(context.Background(), time.Second, "the installed binary",
			func() (string, error) { return staleBinaryWarning(), nil }, nil)
	}
	return o.result, o.err
}

// readAhead finds a binary whose file system hangs. Starting that would stop the whole
// gateway: the thread that forks waits for the exec, and Go's collector for that thread.
// Any other fault is left for the start to report.
func readAhead(binary string) error {
	return bounded.Do(context.Background(), host.FileTime, binary, func() error {
		if file, err := os.Open(binary); err == nil {
			_, _ = file.Read(make([]byte, os.Getpagesize()))
			_ = file.Close()
		}
		return nil
	})
}

// process is the new binary.
type process struct {
	*exec.Cmd
	// exited is closed when it has ended. It is not reaped for that: if it takes
	// over, its status belongs to its next parent.
	exited chan struct{}
}

func successorProcess(binary string, flags ...string) process {
	args := slices.DeleteFunc(slices.Clone(os.Args[1:]), func(arg string) bool { return arg == "--takeover" })
	cmd := exec.Command(binary, slices.Concat(args, []string{"--takeover"}, flags)...)
	if binary == admin.RunningBinary {
		cmd.Args[0] = os.Args[0]
	}
	return process{cmd, make(chan struct{})}
}

// startFor runs on the owning goroutine, so the process cannot be heard before
// the attempt has its PID.
func (p process) startFor(a *attempt) error {
	if err := p.Start(); err != nil {
		return fmt.Errorf("cannot start the new binary: %w", err)
	}
	pid := p.Process.Pid
	a.pid = pid
	go func() {
		defer close(p.exited)
		for errors.Is(unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
			continue
		}
	}()
	return nil
}

func awaitCheck(a *attempt, cmd process, binary string, stderr *tail) outcome {
	select {
	case <-cmd.exited:
	case <-a.ctx.Done():
		_ = cmd.Process.Kill()
	}
	if err := cmd.Wait(); err != nil {
		return outcome{err: interrupted(a.ctx, fmt.Errorf("%s failed its check (%w): %s", binary, err, stderr))}
	}
	// The goroutine that answered it may not have reported yet.
	select {
	case o := <-a.outcomes:
		return o
	case <-time.After(frozenStepTime):
		return outcome{err: fmt.Errorf("%s exited without asking this gateway: it must be seamgate with hot takeover, or a script that execs it", binary)}
	}
}

func (s *Succession) runSuccessor(a *attempt, binary string) outcome {
	cmd := successorProcess(binary)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := s.try(func(*state) error { return cmd.startFor(a) }); err != nil {
		return outcome{err: err}
	}
	var o outcome
	select {
	case o = <-a.outcomes:
	case <-cmd.exited:
		o = s.revoke(a)
	case <-a.ctx.Done():
		o = s.revoke(a)
	}
	if o.result.TakenOver {
		return o
	}
	// Its copies of the descriptors would keep sockets open that this process closes.
	_ = cmd.Process.Kill()
	_ = cmd.Wait() // ProcessState has the answer
	if o.err == nil {
		o.err = interrupted(a.ctx, fmt.Errorf("%s ended before it connected (%v): see the gateway's log", describe(binary), cmd.ProcessState))
	}
	return o
}

// revoke shuts the attempt's process out, or waits for its outcome if it is too late for that.
func (s *Succession) revoke(a *attempt) outcome {
	var inTime bool
	s.do(func(*state) { inTime = a.revoke() })
	if inTime {
		return outcome{}
	}
	return <-a.outcomes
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
