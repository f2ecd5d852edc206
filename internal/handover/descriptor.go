package handover

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Descriptor is an open file that travels with a message. The zero value is none.
//
// Both processes then share its flags and socket options, so neither may change
// them while the other owns it. In particular os.File.Fd must not be called on
// a file of Go's own making: it would turn O_NONBLOCK off for both.
type Descriptor struct{ fdPlusOne int }

// Describe wraps fd, which may be NoFD.
func Describe(fd int) Descriptor { return Descriptor{fd + 1} }

// Borrow returns the descriptor of a file or socket that stays open meanwhile.
func Borrow(conn syscall.Conn) (d Descriptor, err error) {
	raw, err := conn.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { d = Describe(int(fd)) })
	}
	return d, err
}

// Valid reports whether there is a descriptor.
func (d Descriptor) Valid() bool { return d.fdPlusOne > 0 }

// FD returns the descriptor, or NoFD.
func (d Descriptor) FD() int { return d.fdPlusOne - 1 }

// Take passes the descriptor to the caller, and leaves none.
func (d *Descriptor) Take() int {
	fd := d.FD()
	*d = Descriptor{}
	return fd
}

// File is Take for an os.File. It returns nil if there is no descriptor.
func (d *Descriptor) File(name string) *os.File {
	if !d.Valid() {
		return nil
	}
	return os.NewFile(uintptr(d.Take()), name)
}

// Close closes the descriptor, unless it has been taken.
func (d *Descriptor) Close() {
	if d.Valid() {
		_ = unix.Close(d.Take())
	}
}

// Reserve makes sure that this process can hold count more descriptors. It also
// has the kernel grow the table now: each doubling stalls a process with threads
// for many milliseconds, which must not fall into the pause.
func Reserve(count int) error {
	const spare = 64
	null, err := unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("open %s: %w", os.DevNull, err)
	}
	defer unix.Close(null)
	high, err := unix.FcntlInt(uintptr(null), unix.F_DUPFD_CLOEXEC, null+count+spare)
	if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EMFILE) {
		return fmt.Errorf("the new process may not open %d files: raise its limit (ulimit -n, LimitNOFILE)", null+count+spare)
	}
	if err != nil {
		return fmt.Errorf("make room for %d descriptors: %w", count, err)
	}
	return unix.Close(high)
}
