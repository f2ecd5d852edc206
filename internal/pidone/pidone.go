package pidone

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
)

const (
	pidLine     = "pid %d"
	stoppedLine = "stopped"

	// maxRemembered bounds the statuses of children that are not known to be a
	// gateway; when it is reached they are forgotten.
	maxRemembered = 1024
)

// Announce tells the parent which process is the gateway from now on.
func Announce(pipe io.Writer, pid int) {
	_, _ = fmt.Fprintf(pipe, pidLine+"\n", pid) // if PID 1 is gone, so is everything
}

// Stopped tells the parent that the gateway ends by request. That stands in for
// the exit status of a gateway that was started from outside the container, and
// so is not its child.
func Stopped(pipe io.Writer) { _, _ = fmt.Fprintln(pipe, stoppedLine) }

type parent struct {
	gateway int
	stopped bool
	// ending is the last request to stop, which a successor must get as well.
	ending   syscall.Signal
	statuses map[int]syscall.WaitStatus
}

// Stay returns the status to exit with, once no gateway is left. If ctx has
// ended, this process was told to stop during the takeover, and passes that on.
func Stay(ctx context.Context, pipe io.Reader) int {
	signals, children := make(chan os.Signal, 16), make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	signal.Notify(children, syscall.SIGCHLD)
	defer signal.Stop(signals)
	defer signal.Stop(children)
	p := parent{statuses: make(map[int]syscall.WaitStatus)}
	if ctx.Err() != nil {
		p.ending = syscall.SIGTERM
	}
	lines := make(chan string)
	go func() {
		defer close(lines)
		for scanner := bufio.NewScanner(pipe); scanner.Scan(); {
			lines <- scanner.Text()
		}
	}()
	debug.FreeOSMemory()
	for {
		p.reap()
		select {
		case <-children:
		case sig := <-signals:
			p.pass(sig.(syscall.Signal))
		case line, open := <-lines:
			if !open {
				return p.exitStatus()
			}
			p.hear(line)
		}
	}
}

func (p *parent) hear(line string) {
	p.stopped = p.stopped || line == stoppedLine
	if _, err := fmt.Sscanf(line, pidLine, &p.gateway); err == nil && p.ending != 0 {
		p.pass(p.ending)
	}
}

func (p *parent) pass(sig syscall.Signal) {
	if sig == syscall.SIGTERM || sig == syscall.SIGINT {
		p.ending = sig
	}
	if p.gateway > 0 {
		_ = syscall.Kill(p.gateway, sig) // if it has gone, the pipe says so
	}
}

func (p *parent) reap() {
	for {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return
		}
		if _, known := p.statuses[p.gateway]; !known && len(p.statuses) >= maxRemembered {
			clear(p.statuses)
		}
		p.statuses[pid] = status
	}
}

func (p *parent) exitStatus() int {
	status, known := p.statuses[p.gateway]
	for !known && p.gateway > 0 {
		_, err := syscall.Wait4(p.gateway, &status, 0, nil)
		if known = err == nil; !errors.Is(err, syscall.EINTR) {
			break
		}
	}
	switch {
	case known && status.Signaled():
		return 128 + int(status.Signal())
	case known:
		return status.ExitStatus()
	case p.stopped:
		return 0
	}
	return 1
}
