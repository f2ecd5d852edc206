package demo

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/load"
	"github.com/seamgate/seamgate/negotiate"
)

const logTailLines = 10

// node is a gateway through all its boots, and the service beside it.
type node struct {
	name, transports string
	wire             negotiate.Range
	dir              string
	flags            []string

	process *exec.Cmd
	exited  chan struct{}
	status  admin.Status // the latest that was seen
	keeper  *exec.Cmd

	server, sender *client.Client
	clients        []*client.Client // all that were ever attached
	service        load.Service
	senders        *load.Senders
	sentEarlier    []load.Report // before a reboot
}

// start runs a gateway for n, and waits until it answers.
func (c *cluster) start(ctx context.Context, n *node, extraFlags ...string) error {
	var seeds []string
	for _, other := range c.nodes {
		if other != n && other.process != nil {
			seeds = append(seeds, other.status.Listen)
		}
	}
	process, err := c.spawn(n, slices.Concat([]string{"run", "--dir", n.dir, "--name", n.name,
		"--cluster", filepath.Base(c.scratch.dir), "--listen", "127.0.0.1:0", "--join", strings.Join(seeds, ","),
		"--wire", n.wire.String(), "--local-wire", n.wire.String(), "--transports", n.transports}, n.flags, extraFlags)...)
	if err != nil {
		return err
	}
	exited := make(chan struct{})
	n.process, n.exited = process, exited
	go func() {
		_ = process.Wait() // ProcessState has the outcome
		close(exited)
	}()
	return n.await(ctx, func(s admin.Status) error {
		if s.PID != process.Process.Pid {
			return fmt.Errorf("process %d still answers", s.PID)
		}
		return nil
	})
}

// spawn starts a process that writes to n's log.
func (c *cluster) spawn(n *node, args ...string) (*exec.Cmd, error) {
	log, err := os.OpenFile(n.dir+".log", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	process := exec.Command(c.executable, args...)
	// The settings of the user's real gateway must not leak into these.
	process.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "SEAMGATE_") })
	process.Stderr = log
	process.ExtraFiles = []*os.File{c.scratch.keepAlive}
	// Ctrl-C must reach only the demo, and the process must end if the demo dies.
	process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	return process, process.Start()
}

// takeOver replaces n's gateway, and checks that the old process ends by itself.
func (c *cluster) takeOver(ctx context.Context, n *node) error {
	old, exited := n.process, n.exited
	defer func() {
		_ = old.Process.Kill() // fails only if it has ended
		<-exited
	}()
	if err := c.start(ctx, n, "--takeover"); err != nil {
		return err
	}
	select {
	case <-exited:
	case <-ctx.Done():
		return n.failure(fmt.Errorf("its old process does not end: %w", ctx.Err()))
	}
	if !old.ProcessState.Success() {
		return n.failure(fmt.Errorf("its old process ended with %s", old.ProcessState))
	}
	return nil
}

// await waits for a status that passes check, for as long as the gateway lives.
func (n *node) await(ctx context.Context, check func(admin.Status) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func(exited <-chan struct{}) {
		select {
		case <-exited:
			cancel()
		case <-ctx.Done():
		}
	}(n.exited)
	status, err := admin.Remote{Dir: n.dir}.Wait(ctx, check)
	if err != nil {
		return n.failure(err)
	}
	n.status = status
	return nil
}

// stop signals the gateway, and checks that it ends as that signal should end it.
func (n *node) stop(ctx context.Context, signal syscall.Signal) error {
	if err := n.process.Process.Signal(signal); err != nil {
		return n.failure(err)
	}
	select {
	case <-n.exited:
	case <-ctx.Done():
		return n.failure(fmt.Errorf("it does not stop: %w", ctx.Err()))
	}
	if signal != syscall.SIGKILL && !n.process.ProcessState.Success() {
		return n.failure(fmt.Errorf("it ended with %s", n.process.ProcessState))
	}
	return nil
}

// failure adds the end of the gateway's log, which is about to be removed.
func (n *node) failure(cause error) error {
	log, _ := os.ReadFile(n.dir + ".log")
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	tail := lines[max(0, len(lines)-logTailLines):]
	return fmt.Errorf("gateway %s: %w\nits log ends:\n%s", n.name, cause, strings.Join(tail, "\n"))
}

func (n *node) report() load.Report {
	return load.Report{Sent: n.senders.Report(), Received: n.service.Report()}
}
