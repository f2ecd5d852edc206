package sockets

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// HostOf drops the port, which differs for each connection from one host.
func HostOf(address string) string {
	if host, _, err := net.SplitHostPort(address); err == nil {
		return host
	}
	return address
}

// CloseAtEnd closes conn when ctx ends, unless the result is called first.
func CloseAtEnd(ctx context.Context, conn io.Closer) (stop func() bool) {
	return context.AfterFunc(ctx, func() { _ = conn.Close() })
}

// Conn is a connection with a descriptor.
type Conn interface {
	io.Closer
	syscall.Conn
}

// PeekByte waits for the first byte and leaves it unread. If ctx ends first, it closes conn.
func PeekByte(ctx context.Context, conn Conn) (byte, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	defer CloseAtEnd(ctx, conn)()
	var first [1]byte
	var n int
	var peekErr error
	err = raw.Read(func(fd uintptr) bool {
		n, _, peekErr = unix.Recvfrom(int(fd), first[:], unix.MSG_PEEK)
		return !errors.Is(peekErr, unix.EAGAIN)
	})
	if err = errors.Join(err, peekErr); err == nil && n == 0 {
		err = io.EOF
	}
	return first[0], err
}

// PeerCredentials returns the process and user that connected. The PID is zero
// if that process is outside this PID namespace.
func PeerCredentials(conn *net.UnixConn) (*unix.Ucred, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	var cred *unix.Ucred
	var credErr error
	err = raw.Control(func(fd uintptr) {
		cred, credErr = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	})
	return cred, errors.Join(err, credErr)
}

// IsOwnUserOrRoot is the one rule for who may administer the gateway, replace it
// or own its run directory.
func IsOwnUserOrRoot(uid uint32) bool { return uid == 0 || int(uid) == os.Geteuid() }
