package harness

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// Process is a program that a test has started.
type Process struct {
	t      testing.TB
	name   string
	cmd    *exec.Cmd
	exited chan struct{}

	logPath        string
	logOffsetBytes int64
}

// Start starts cmd, to be killed when the test ends. Those of its standard
// output and error that are not set go to the log called name, which processes
// of one name share.
func Start(t testing.TB, name string, cmd *exec.Cmd) *Process {
	t.Helper()
	s := scopeOf(t)
	p := &Process{t: t, name: name, cmd: cmd, exited: make(chan struct{}), logPath: filepath.Join(s.logDir(), name+".log")}
	log, err := os.OpenFile(p.logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	must(t, err)
	defer log.Close()
	fmt.Fprintf(log, "--- %s %s\n", time.Now().Format("15:04:05.000"), strings.Join(cmd.Args, " "))
	p.logOffsetBytes, err = log.Seek(0, io.SeekEnd)
	must(t, err)

	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	if cmd.Stderr == nil {
		cmd.Stderr = log
	}
	cmd.Env = append(s.environment(), cmd.Env...)
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	if cmd.SysProcAttr.Cloneflags&syscall.CLONE_NEWPID == 0 {
		cmd.SysProcAttr.Setpgid, cmd.SysProcAttr.Pgid = true, s.janitor.group()
	}
	// A descendant may hold a pipe open long after the process has gone.
	cmd.WaitDelay = 5 * time.Second
	started := make(chan error)
	go func() {
		// Pdeathsig follows the thread that started the child, and some tests end threads.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		if started <- err; err == nil {
			_ = cmd.Wait() // the outcome is in ProcessState
			close(p.exited)
		}
	}()
	must(t, <-started)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.processes = append(s.processes, p)
	return p
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Signal sends a signal to the process, which must still be running.
func (p *Process) Signal(signal syscall.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.t.Fatalf("send %q to %s: %v", signal, p.name, err)
	}
}

// Kill ends the process, unless it has ended by itself.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if it has ended
}

// Freeze sends SIGSTOP and waits until every thread has stopped, which the
// signal alone does not promise.
func (p *Process) Freeze() {
	p.t.Helper()
	p.Signal(syscall.SIGSTOP)
	Eventually(p.t, p.name+" to stop", func() error {
		// The kernel tells a parent when the last thread has stopped.
		var info unix.Siginfo
		err := unix.Waitid(unix.P_PID, p.PID(), &info, unix.WSTOPPED|unix.WNOHANG|unix.WNOWAIT, nil)
		if err == nil && info.Signo == 0 {
			err = errors.New("it still runs")
		}
		return err
	})
}

// Wait waits for the process to end, and says how it did.
func (p *Process) Wait() *os.ProcessState {
	p.t.Helper()
	Receive(p.t, p.name+" to exit", p.exited)
	return p.cmd.ProcessState
}

// Stop sends a signal and checks the end: death by it for SIGKILL, and status 0
// for any other.
func (p *Process) Stop(signal syscall.Signal) {
	p.t.Helper()
	p.Signal(signal)
	state := p.Wait()
	asExpected := state.Success()
	if signal == syscall.SIGKILL {
		asExpected = state.Sys().(syscall.WaitStatus).Signal() == signal
	}
	if !asExpected {
		p.t.Fatalf("%s was sent %q and ended with %v", p.name, signal, state)
	}
}

// Log returns what has been written to the log since the process started.
func (p *Process) Log() string {
	p.t.Helper()
	content, err := os.ReadFile(p.logPath)
	must(p.t, err)
	return string(content[p.logOffsetBytes:])
}

// WaitLog waits for a line of the log that holds every one of parts.
func (p *Process) WaitLog(parts ...string) {
	p.t.Helper()
	Eventually(p.t, "a line in the log of "+p.name, func() error {
		for line := range strings.Lines(p.Log()) {
			if Mentions(line, parts...) == nil {
				return nil
			}
		}
		return fmt.Errorf("none holds all of %q", parts)
	})
}

func (p *Process) freeze() { _ = p.cmd.Process.Signal(syscall.SIGSTOP) }

// Result is how a command ended. Code is -1 if a signal ended it.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// Run runs cmd to its end.
func Run(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	state := Start(t, "commands", cmd).Wait()
	result := Result{Code: state.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
	if crashLine.MatchString(result.Stderr) {
		t.Fatalf("%v crashed:\n%s", cmd, result.Stderr)
	}
	return result
}

// Output runs cmd, which must succeed, and returns its standard output.
func Output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	result := Run(t, cmd)
	if result.Code != 0 {
		t.Fatalf("%v ended with status %d:\n%s%s", cmd, result.Code, tail(result.Stdout), result.Stderr)
	}
	return result.Stdout
}
