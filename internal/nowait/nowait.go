// Package nowait makes system calls on non-blocking descriptors without telling
// Go's scheduler. An ordinary call wakes the runtime's monitor thread in a
// process that was idle, and for a process that sleeps between short messages
// that wake-up costs as much as the message.
//
// It imports no other package of this module.
package nowait

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// MaxChunks bounds the buffers of one Writev.
const MaxChunks = 24

// Read is unix.Read.
func Read(fd int, p []byte) (int, error) {
	return result(unix.RawSyscall(unix.SYS_READ, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p))))
}

// Write is unix.Write.
func Write(fd int, p []byte) (int, error) {
	return result(unix.RawSyscall(unix.SYS_WRITE, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p))))
}

// Writev is unix.Writev, for at most MaxChunks buffers.
func Writev(fd int, chunks [][]byte) (int, error) {
	if len(chunks) == 1 {
		return Write(fd, chunks[0]) // the kernel has a shorter way for it
	}
	var vector [MaxChunks]unix.Iovec
	for i, chunk := range chunks {
		vector[i].Base = unsafe.SliceData(chunk)
		vector[i].SetLen(len(chunk))
	}
	return result(unix.RawSyscall(unix.SYS_WRITEV, uintptr(fd), uintptr(unsafe.Pointer(&vector)), uintptr(len(chunks))))
}

// Disconnect resets a TCP connection, whoever else has a copy of its descriptor.
func Disconnect(fd int) error {
	unspecified := unix.RawSockaddr{Family: unix.AF_UNSPEC}
	_, err := result(unix.RawSyscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(&unspecified)), unsafe.Sizeof(unspecified)))
	return err
}

// EpollEvents is unix.EpollWait with no time to wait.
func EpollEvents(fd int, events []unix.EpollEvent) (int, error) {
	return result(unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(events))), uintptr(len(events)), 0, 0, 0))
}

func result(n, _ uintptr, errno unix.Errno) (int, error) {
	if errno != 0 {
		return -1, errno
	}
	return int(n), nil
}
