package sockets

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"sync"

	"github.com/seamgate/seamgate/fabric/shm"
)

// Listener is a socket in the run directory. Those who accept on it do not notice
// when Repair replaces the socket.
type Listener struct {
	path string
	mode os.FileMode

	mu     sync.Mutex
	socket *net.UnixListener
	// file is nil if the socket was inherited without one.
	file   fs.FileInfo
	closed bool
}

func listenUnix(path string, mode os.FileMode) (*Listener, error) {
	l := &Listener{path: path, mode: mode}
	if err := l.bind(); err != nil {
		return nil, err
	}
	return l, nil
}

// bind replaces whatever has the path; the directory's lock shows that no other
// gateway is using it.
func (l *Listener) bind() error {
	if err := os.Remove(l.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	socket, err := shm.Listen(l.path)
	if err != nil {
		return err
	}
	file, err := os.Lstat(l.path)
	if err == nil {
		err = os.Chmod(l.path, l.mode)
	}
	if err != nil {
		return errors.Join(err, socket.Close())
	}
	l.mu.Lock()
	if !l.closed {
		l.socket, l.file, socket = socket, file, l.socket
	}
	l.mu.Unlock()
	if socket != nil {
		_ = socket.Close() // nobody can find it any more
	}
	return nil
}

func (l *Listener) current() (*net.UnixListener, fs.FileInfo) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.socket, l.file
}

// intact reports whether the path still leads to this socket.
func (l *Listener) intact() bool {
	_, file := l.current()
	return isAt(l.path, file)
}

func isAt(path string, file fs.FileInfo) bool {
	now, err := os.Lstat(path)
	return err == nil && file != nil && os.SameFile(now, file)
}

// AcceptUnix fails with net.ErrClosed only after Close.
func (l *Listener) AcceptUnix() (*net.UnixConn, error) {
	for {
		socket, _ := l.current()
		conn, err := socket.AcceptUnix()
		if now, _ := l.current(); err == nil || now == socket {
			return conn, err
		}
	}
}

// Addr returns the socket's path.
func (l *Listener) Addr() net.Addr { return &net.UnixAddr{Net: "unix", Name: l.path} }

// Close leaves the file in place.
func (l *Listener) Close() error {
	l.mu.Lock()
	l.closed = true
	socket := l.socket
	l.mu.Unlock()
	return socket.Close()
}
