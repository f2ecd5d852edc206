//go:build rc && cgo && linux

package rc

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// poller sleeps in Go's poller on a descriptor that a library owns.
type poller struct {
	file *os.File
	raw  syscall.RawConn
}

// newPoller makes fd non-blocking, and watches a copy of it.
func newPoller(fd int) (*poller, error) {
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, fmt.Errorf("watch an RDMA descriptor: %w", err)
	}
	own, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("watch an RDMA descriptor: %w", err)
	}
	p := &poller{file: os.NewFile(uintptr(own), "rdma")}
	if p.raw, err = p.file.SyscallConn(); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

// wait calls ready, and again whenever the descriptor becomes readable, until
// it returns true.
func (p *poller) wait(ready func(fd uintptr) bool) error { return p.raw.Read(ready) }

// interrupt makes this and every later wait fail.
func (p *poller) interrupt() {
	if p != nil {
		_ = p.file.SetReadDeadline(time.Unix(1, 0)) // a closed file has no waiter
	}
}

// close returns once no call of ready is running.
func (p *poller) close() {
	if p != nil {
		_ = p.file.Close() // nothing was written
	}
}
