package demo

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
)

// JanitorCommand is the command under which the executable must run Janitor.
const JanitorCommand = "demo-janitor"

// Janitor makes a directory, writes its path to out, and removes it when in
// ends. As a process of its own, it cleans up even after a demo that was killed.
func Janitor(in io.Reader, out io.Writer) error {
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	dir, err := os.MkdirTemp("", "seamgate-demo-")
	if err != nil {
		return fmt.Errorf("%w: set TMPDIR to a directory that you can write to", err)
	}
	fmt.Fprintln(out, dir)
	_, _ = io.Copy(io.Discard, in) // however it ends, the demo is over
	return os.RemoveAll(dir)
}

// scratch is a temporary directory that a Janitor process will remove.
type scratch struct {
	dir string
	// keepAlive is the janitor's input. Every gateway holds it too, so that the
	// directory goes only after the last process that could write to it.
	keepAlive *os.File
	janitor   *exec.Cmd
	stderr    strings.Builder
}

func newScratch(executable string) (*scratch, error) {
	input, keepAlive, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	s := &scratch{keepAlive: keepAlive, janitor: exec.Command(executable, JanitorCommand)}
	s.janitor.Stdin, s.janitor.Stderr = input, &s.stderr
	s.janitor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	output, err := s.janitor.StdoutPipe()
	if err == nil {
		err = s.janitor.Start()
	}
	if err != nil {
		keepAlive.Close()
		return nil, err
	}
	line, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		return nil, fmt.Errorf("cannot make the demo's directory: %w", s.remove())
	}
	s.dir = strings.TrimSuffix(line, "\n")
	return s, nil
}

// remove must follow the end of every gateway.
func (s *scratch) remove() error {
	s.keepAlive.Close()
	if err := s.janitor.Wait(); err != nil {
		return fmt.Errorf("%s (%w)", strings.TrimSpace(s.stderr.String()), err)
	}
	return nil
}
