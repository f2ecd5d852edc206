package shm

import (
	"io"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// bellBufferBytes has room for many times the rings that may lie unread.
const bellBufferBytes = 64 << 10

type bellSocket interface {
	syscall.Conn
	io.Closer
}

// bell is a Unix stream socket on which any byte wakes the other side. Every
// call passes MSG_DONTWAIT: a peer that kept a copy of the descriptor could
// clear O_NONBLOCK, which is why an eventfd or a pipe would not do.
type bell struct {
	socket  bellSocket
	raw     syscall.RawConn
	scratch [128]byte
}

func newBell(socket bellSocket) (*bell, error) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return nil, err
	}
	var optionErr error
	if err := raw.Control(func(fd uintptr) {
		optionErr = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_SNDBUF, bellBufferBytes)
	}); err != nil {
		return nil, err
	}
	return &bell{socket: socket, raw: raw}, os.NewSyscallError("setsockopt", optionErr)
}

var chime = [1]byte{1}

// ring ignores errors. A full socket means that the peer ignores its bell, and
// a closed one is noticed by the link's watcher.
func (b *bell) ring() { _ = b.raw.Control(sendChime) }

// sendChime cannot block, so it spares the scheduler the cost of being told.
func sendChime(fd uintptr) {
	_, _, _ = unix.RawSyscall6(unix.SYS_SENDTO, fd, uintptr(unsafe.Pointer(&chime)), 1, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, 0, 0)
}

// drain discards rings, and reports whether there were any.
func (b *bell) drain(fd uintptr) (bool, error) {
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, fd, uintptr(unsafe.Pointer(&b.scratch)), uintptr(len(b.scratch)), unix.MSG_DONTWAIT, 0, 0)
	switch {
	case errno == unix.EAGAIN:
		return false, nil
	case errno == unix.EINTR:
		return true, nil
	case errno == unix.ECONNRESET, errno == 0 && n == 0:
		// A reset only says that the peer left some of our rings unread.
		return false, io.EOF
	case errno != 0:
		return false, os.NewSyscallError("recvfrom", errno)
	}
	return true, nil
}

// shutDown wakes both sides, even if another process holds a copy of the socket.
func (b *bell) shutDown() {
	_ = b.raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_RDWR) })
}
