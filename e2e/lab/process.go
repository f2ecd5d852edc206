package lab

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"syscall"

	"github.com/seamgate/seamgate/e2e/lab/control"
)

// shownBytes is how much of the end of each output an error quotes.
const shownBytes = 6 << 10

// Process is a program on a host, in a process group of its own.
type Process struct {
	name    string
	id      int
	session *session

	mu             sync.Mutex
	changed        chan struct{} // closed and replaced by each report
	stdout, stderr []byte
	readBytes      int
	exited         bool
	code           int
}

func (p *Process) apply(report control.Report) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stdout, p.stderr = append(p.stdout, report.Stdout...), append(p.stderr, report.Stderr...)
	p.exited, p.code = report.Exited, report.Code
	close(p.changed)
	p.changed = make(chan struct{})
}

// until calls reached with the lock held.
func (p *Process) until(ctx context.Context, reached func() bool) error {
	for {
		p.mu.Lock()
		done, exited, changed := reached(), p.exited, p.changed
		p.mu.Unlock()
		var err error
		switch {
		case done:
			return nil
		case exited:
			err = errors.New("it exited")
		default:
			select {
			case <-changed:
				continue
			case <-p.session.ended:
				err = errors.New("its host went down")
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		return fmt.Errorf("%w, while waiting for %v", err, p)
	}
}

// Wait returns the exit status, or 128 plus the signal that ended the process.
func (p *Process) Wait(ctx context.Context) (code int, err error) {
	err = p.until(ctx, func() bool { code = p.code; return p.exited })
	return code, err
}

// Exited reports whether the process is known to have ended.
func (p *Process) Exited() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.exited
}

// ReadLine returns the next line of standard output.
func (p *Process) ReadLine(ctx context.Context) (line string, err error) {
	err = p.until(ctx, func() bool {
		before, _, found := bytes.Cut(p.stdout[p.readBytes:], []byte("\n"))
		if found {
			line = string(before)
			p.readBytes += len(before) + 1
		}
		return found
	})
	return line, err
}

// WaitStderr waits until standard error has held text.
func (p *Process) WaitStderr(ctx context.Context, text string) error {
	return p.until(ctx, func() bool { return bytes.Contains(p.stderr, []byte(text)) })
}

// WriteLine adds a line to standard input.
func (p *Process) WriteLine(line string) {
	p.session.send(control.Request{ID: p.id, Input: []byte(line + "\n")})
}

// Signal signals the process group, if the process still runs.
func (p *Process) Signal(signal syscall.Signal) {
	p.session.send(control.Request{ID: p.id, Signal: int(signal)})
}

// Stdout returns all standard output so far.
func (p *Process) Stdout() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return string(p.stdout)
}

// Stderr returns all standard error so far.
func (p *Process) Stderr() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return string(p.stderr)
}

// String gives the command and the end of its output.
func (p *Process) String() string {
	tail := func(text string) string { return text[max(0, len(text)-shownBytes):] }
	return fmt.Sprintf("%s\n%s%s", p.name, tail(p.Stdout()), tail(p.Stderr()))
}
