package presence

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

const (
	shared    = unix.F_RDLCK
	exclusive = unix.F_WRLCK
)

// ErrHeld says that another instance has a lock that is in the way.
var ErrHeld = errors.New("another instance holds the lock")

func (f *File) fcntl(command int, lock *unix.Flock_t) error {
	raw, err := f.file.SyscallConn()
	if err != nil {
		return err
	}
	if closed := raw.Control(func(fd uintptr) { err = unix.FcntlFlock(fd, command, lock) }); closed != nil {
		return closed
	}
	return err
}

// lock takes one byte, or changes how it is held, in one step.
func (f *File) lock(kind int16, offset int64) error {
	err := f.fcntl(unix.F_OFD_SETLK, &unix.Flock_t{Type: kind, Start: offset, Len: 1})
	switch {
	case err == nil:
		return nil
	case errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES):
		return ErrHeld
	default:
		return fmt.Errorf("cannot lock a byte of %s: %w; the run directory must be on a local file system", f.file.Name(), err)
	}
}

// unlock frees length bytes, or with 0 all from offset on.
func (f *File) unlock(offset, length int64) {
	// This fails only on a file that is closed, which holds nothing.
	_ = f.fcntl(unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK, Start: offset, Len: length})
}

// held looks for a lock of another opening between first and last, inclusive.
// It returns the last byte of one such lock within those bounds, or else 0.
func (f *File) held(first, last int64) (int64, error) {
	if first > last {
		return 0, nil
	}
	lock := unix.Flock_t{Type: exclusive, Start: first, Len: last - first + 1}
	switch err := f.fcntl(unix.F_OFD_GETLK, &lock); {
	case err != nil:
		return 0, fmt.Errorf("cannot read the locks of %s: %w", f.file.Name(), err)
	case lock.Type == unix.F_UNLCK:
		return 0, nil
	case lock.Len == 0: // it has no end
		return last, nil
	default:
		return min(lock.Start+lock.Len-1, last), nil
	}
}
