package lab

import (
	"bytes"
	"encoding/json"
	"io"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/seamgate/seamgate/e2e/lab/control"
)

// finishTimeout bounds how long a real host may take to clear up.
const finishTimeout = 10 * time.Second

// session is one life of an agent, behind QEMU or ssh.
type session struct {
	cmd          *exec.Cmd
	stderr       bytes.Buffer // readable once ended is closed
	ready, ended chan struct{}

	inputMu sync.Mutex
	input   io.WriteCloser

	mu        sync.Mutex
	lastID    int
	processes map[int]*Process
}

func startSession(cmd *exec.Cmd) (*session, error) {
	s := &session{cmd: cmd, ready: make(chan struct{}), ended: make(chan struct{}), processes: map[int]*Process{}}
	cmd.Stderr = &s.stderr
	// In a session of its own, a guest gets a fair share of a busy machine.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	cmd.WaitDelay = time.Second
	var err error
	if s.input, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	started := make(chan error)
	go func() {
		// Pdeathsig follows the thread that started the child.
		runtime.LockOSThread()
		err := cmd.Start()
		if started <- err; err != nil {
			return
		}
		s.read(output)
		_ = cmd.Process.Kill() // it has usually ended already
		_ = cmd.Wait()
		close(s.ended)
	}()
	return s, <-started
}

func (s *session) read(output io.Reader) {
	reports := json.NewDecoder(output)
	if reports.Decode(&control.Report{}) != nil {
		return
	}
	close(s.ready)
	for {
		var report control.Report
		if reports.Decode(&report) != nil {
			return
		}
		s.mu.Lock()
		p := s.processes[report.ID]
		if report.Exited {
			delete(s.processes, report.ID)
		}
		s.mu.Unlock()
		if p != nil {
			p.apply(report)
		}
	}
}

func (s *session) send(request control.Request) {
	s.inputMu.Lock()
	defer s.inputMu.Unlock()
	_ = json.NewEncoder(s.input).Encode(request) // whoever waits sees ended
}

func (s *session) start(name string, argv []string) *Process {
	s.mu.Lock()
	s.lastID++
	p := &Process{name: name, id: s.lastID, session: s, changed: make(chan struct{})}
	s.processes[p.id] = p
	s.mu.Unlock()
	s.send(control.Request{ID: p.id, Start: argv})
	return p
}

func (s *session) kill() {
	_ = s.cmd.Process.Kill() // it may have ended already
	<-s.ended
}

func (s *session) finish() {
	_ = s.input.Close() // it may have ended already
	select {
	case <-s.ended:
	case <-time.After(finishTimeout):
		s.kill()
	}
}
