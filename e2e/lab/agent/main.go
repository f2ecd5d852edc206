// Command agent starts processes on a lab host, as told on its standard input.
// When that ends, it kills them and exits.
package main

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"github.com/seamgate/seamgate/e2e/lab/control"
)

type child struct {
	pid   int
	input io.Writer
}

type agent struct {
	running sync.WaitGroup

	outMu sync.Mutex
	out   *json.Encoder

	mu       sync.Mutex
	children map[int]child
}

func main() {
	a := &agent{out: json.NewEncoder(os.Stdout), children: map[int]child{}}
	a.report(control.Report{})
	for in := json.NewDecoder(os.Stdin); ; {
		var request control.Request
		if in.Decode(&request) != nil {
			break
		}
		a.serve(request)
	}
	a.mu.Lock()
	for _, c := range a.children {
		_ = syscall.Kill(-c.pid, syscall.SIGKILL) // it may have just ended
	}
	a.mu.Unlock()
	a.running.Wait()
}

func (a *agent) report(r control.Report) {
	a.outMu.Lock()
	defer a.outMu.Unlock()
	_ = a.out.Encode(r) // a lab that is gone also ends our input
}

// serve drops input and signals for a process that has ended: its exit is
// reported anyway.
func (a *agent) serve(request control.Request) {
	a.mu.Lock()
	c, running := a.children[request.ID]
	a.mu.Unlock()
	switch {
	case request.Start != nil:
		if err := a.start(request.ID, request.Start); err != nil {
			a.report(control.Report{ID: request.ID, Stderr: []byte(err.Error()), Exited: true, Code: 127})
		}
	case running && request.Signal != 0:
		_ = syscall.Kill(-c.pid, syscall.Signal(request.Signal))
	case running:
		_, _ = c.input.Write(request.Input)
	}
}

type writerFunc func([]byte)

func (w writerFunc) Write(p []byte) (int, error) {
	w(p)
	return len(p), nil
}

func (a *agent) start(id int, argv []string) error {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Stdout = writerFunc(func(p []byte) { a.report(control.Report{ID: id, Stdout: p}) })
	cmd.Stderr = writerFunc(func(p []byte) { a.report(control.Report{ID: id, Stderr: p}) })
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	a.mu.Lock()
	a.children[id] = child{cmd.Process.Pid, input}
	a.mu.Unlock()

	a.running.Go(func() {
		_ = cmd.Wait() // the state says more than the error
		a.mu.Lock()
		delete(a.children, id)
		a.mu.Unlock()
		code := cmd.ProcessState.ExitCode()
		if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			code = 128 + int(status.Signal())
		}
		a.report(control.Report{ID: id, Exited: true, Code: code})
	})
	return nil
}
