package tcp

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/internal/nowait"
)

// socket adds a cheaper read, and a write that never waits. Its callbacks are
// bound once and pass their arguments in fields, so that no call allocates.
type socket struct {
	conn    *net.TCPConn
	raw     syscall.RawConn
	closing sync.WaitGroup

	write        func(fd uintptr)
	toWrite      [][]byte
	writtenBytes int
	writeErr     error

	read      func(fd uintptr) bool
	toRead    []byte
	readWaits bool
	readBytes int
	readErr   error

	poll   func(fd uintptr) bool
	broken bool
}

func newSocket(conn *net.TCPConn) (*socket, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(conn.SetNoDelay(true), conn.SetDeadline(time.Time{})); err != nil {
		return nil, err
	}
	s := &socket{conn: conn, raw: raw}
	s.write = func(fd uintptr) { s.writtenBytes, s.writeErr = nowait.Writev(int(fd), s.toWrite) }
	s.read = func(fd uintptr) bool {
		s.readBytes, s.readErr = nowait.Read(int(fd), s.toRead)
		return !s.readWaits || !errors.Is(s.readErr, unix.EAGAIN)
	}
	s.poll = s.isWritable
	return s, nil
}

// Read is the connection's, at less cost; see package nowait.
func (s *socket) Read(p []byte) (int, error) { return s.receive(p, true) }

// receive is Read, but unless it waits it may return neither bytes nor an error.
func (s *socket) receive(p []byte, wait bool) (int, error) {
	s.toRead, s.readWaits = p, wait
	err := s.raw.Read(s.read)
	s.toRead = nil
	switch {
	case err != nil:
		return 0, err
	case errors.Is(s.readErr, unix.EAGAIN):
		return 0, nil
	case s.readErr != nil:
		return 0, os.NewSyscallError("read", s.readErr)
	case s.readBytes == 0 && len(p) > 0:
		return 0, io.EOF
	}
	return s.readBytes, nil
}

// writeNow writes as much as the kernel takes. It goes through Control,
// because Write would queue behind a goroutine in waitWritable.
func (s *socket) writeNow(chunks [][]byte) (int, error) {
	s.toWrite = chunks
	err := s.raw.Control(s.write)
	s.toWrite = nil
	switch {
	case err != nil:
		return 0, err
	case s.writeErr == nil:
		return s.writtenBytes, nil
	case errors.Is(s.writeErr, unix.EAGAIN), errors.Is(s.writeErr, unix.EINTR):
		return 0, nil
	}
	return 0, os.NewSyscallError("write", s.writeErr)
}

func (s *socket) waitWritable() error {
	if err := s.raw.Write(s.poll); err != nil {
		return err
	}
	if s.broken {
		return unix.EPIPE
	}
	return nil
}

// isWritable asks the kernel, as Go's poller forgets an edge that came before the wait.
func (s *socket) isWritable(fd uintptr) bool {
	fds := [1]unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}
	n, err := unix.Poll(fds[:], 0)
	s.broken = fds[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
	return n > 0 || err != nil
}
