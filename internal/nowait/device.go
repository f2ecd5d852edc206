package nowait

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// DeviceBytes returns the memory of the packets that a socket has sent and that have not
// left the host, or zero if the kernel does not tell.
func DeviceBytes(fd int) int {
	var info [unix.SK_MEMINFO_VARS]uint32
	size := uint32(unsafe.Sizeof(info))
	_, _, _ = unix.RawSyscall6(unix.SYS_GETSOCKOPT, uintptr(fd), unix.SOL_SOCKET, unix.SO_MEMINFO,
		uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&size)), 0)
	return int(info[unix.SK_MEMINFO_WMEM_ALLOC])
}
