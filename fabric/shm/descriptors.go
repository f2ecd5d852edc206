package shm

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// requiredSeals keep the size fixed. Touching a page that the peer had
// truncated away would kill this process with SIGBUS.
const requiredSeals = unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_SEAL

func createSegment(sizeBytes int) (int, error) {
	fd, err := unix.MemfdCreate("seamgate-link", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return -1, fmt.Errorf("creating shared memory: %w", err)
	}
	if err = unix.Ftruncate(fd, int64(sizeBytes)); err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, requiredSeals)
	}
	if err != nil {
		closeAll(fd)
		return -1, fmt.Errorf("sizing and sealing shared memory: %w", err)
	}
	return fd, nil
}

// mapSegment maps fd only if no later act of the peer can make an access fault.
func mapSegment(fd, sizeBytes int) ([]byte, error) {
	if seals, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0); err != nil || seals&requiredSeals != requiredSeals {
		return nil, fmt.Errorf("%w: its memory is not a sealed memfd", ErrProtocol)
	}
	var file unix.Stat_t
	var filesystem unix.Statfs_t
	if err := errors.Join(unix.Fstat(fd, &file), unix.Fstatfs(fd, &filesystem)); err != nil {
		return nil, fmt.Errorf("inspecting shared memory: %w", err)
	}
	// A hole punched in huge pages faults when their pool is empty.
	if filesystem.Type != unix.TMPFS_MAGIC {
		return nil, fmt.Errorf("%w: its memory is not of ordinary pages", ErrProtocol)
	}
	if file.Size != int64(sizeBytes) {
		return nil, fmt.Errorf("%w: its memory has %d bytes instead of %d", ErrProtocol, file.Size, sizeBytes)
	}
	segment, err := unix.Mmap(fd, 0, sizeBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("mapping shared memory: %w", err)
	}
	return segment, nil
}

// adoptBell returns a bell on a copy of fd.
func adoptBell(fd int) (*bell, error) {
	domain, domainErr := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DOMAIN)
	kind, kindErr := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE)
	if domainErr != nil || kindErr != nil || domain != unix.AF_UNIX || kind != unix.SOCK_STREAM {
		return nil, fmt.Errorf("%w: its doorbell is not a Unix stream socket", ErrProtocol)
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, fmt.Errorf("preparing the doorbell: %w", err)
	}
	own, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("preparing the doorbell: %w", err)
	}
	file := os.NewFile(uintptr(own), "doorbell")
	b, err := newBell(file)
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return b, nil
}

func passedDescriptors(oob []byte) (fds []int) {
	messages, _ := unix.ParseSocketControlMessage(oob)
	for i := range messages {
		if rights, err := unix.ParseUnixRights(&messages[i]); err == nil {
			fds = append(fds, rights...)
		}
	}
	return fds
}

func closeAll(fds ...int) {
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
}

// describePeer is for logs alone: a PID is never an identity.
func describePeer(raw syscall.RawConn) string {
	name := "a local process"
	_ = raw.Control(func(fd uintptr) {
		if peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil && peer.Pid > 0 {
			name = fmt.Sprintf("pid %d", peer.Pid)
		}
	})
	return name
}
