package journal

import (
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// MaxChunks bounds the buffers of one system call.
const MaxChunks = 24

// beforeStore is nil but in tests, which recover from each state that a death could leave.
var beforeStore func()

// store writes a word in one piece, and after all earlier writes.
func store(memory []byte, at int, word uint64) {
	if beforeStore != nil {
		beforeStore()
	}
	atomic.StoreUint64((*uint64)(unsafe.Pointer(&memory[at : at+8][0])), word)
}

// vector is the buffers of one system call. It must be on the heap, which does not move.
type vector struct {
	chunks [MaxChunks]unix.Iovec
	count  int
}

func (v *vector) add(chunk []byte) {
	v.chunks[v.count].Base = unsafe.SliceData(chunk)
	v.chunks[v.count].SetLen(len(chunk))
	v.count++
}

// transfer makes a sendmmsg or recvmmsg of one message, whose header lies in the
// journal's. The kernel stores the count there before the process can die. As in
// package nowait, Go's scheduler is not told. A recvmsg has the same header, and stores nothing.
func (v *vector) transfer(trap uintptr, fd int, header []byte) (int, error) {
	var layout unix.Msghdr
	message := header[atCallCount-unsafe.Sizeof(layout):]
	// As numbers, since the collector must not be shown memory that others can write.
	*(*uintptr)(unsafe.Pointer(&message[unsafe.Offsetof(layout.Iov)])) = uintptr(unsafe.Pointer(&v.chunks))
	*(*uintptr)(unsafe.Pointer(&message[unsafe.Offsetof(layout.Iovlen)])) = uintptr(v.count)
	messages := uintptr(1)
	if trap == unix.SYS_RECVMSG {
		messages = 0 // its flags
	}
	n, _, errno := unix.RawSyscall6(trap, uintptr(fd), uintptr(unsafe.Pointer(&message[0])), messages, unix.MSG_NOSIGNAL, 0, 0)
	clear(v.chunks[:v.count])
	if v.count = 0; errno != 0 {
		return -1, errno
	}
	if messages == 0 {
		return int(n), nil
	}
	return int(order.Uint32(header[atCallCount:])), nil
}
