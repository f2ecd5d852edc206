package forward

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/internal/nowait"
)

const noFD = -1

var errCannotWatch = errors.New("watch a socket (see fs.epoll.max_user_watches)")

// Interests are level-triggered. Errors and hang-ups cannot be masked, so a
// descriptor that wants nothing is edge-triggered, and reports each just once.
const (
	wantRead    uint32 = unix.EPOLLIN
	wantWrite   uint32 = unix.EPOLLOUT
	wantNothing uint32 = unix.EPOLLET
)

// watcher is a listener or a socket.
type watcher interface {
	ready(events uint32)
}

type watch struct {
	watcher watcher
	// serial tells apart the events of two sockets that had the same descriptor number.
	serial   int32
	interest uint32
}

// poller is an epoll set. Its methods need the endpoint's lock, but for wait and close.
type poller struct {
	fd      int
	file    *os.File
	raw     syscall.RawConn
	watches []watch // by descriptor
	serial  int32
}

func newPoller() (*poller, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("create the forwarder's epoll set: %w", err)
	}
	// Go's poller takes a file only if it is non-blocking.
	err = unix.SetNonblock(fd, true)
	p := &poller{fd: fd, file: os.NewFile(uintptr(fd), "epoll")}
	if err == nil {
		p.raw, err = p.file.SyscallConn()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("watch the forwarder's epoll set: %w", err), p.close())
	}
	return p, nil
}

func (p *poller) add(fd int, w watcher, interest uint32) error {
	p.serial++
	event := unix.EpollEvent{Events: interest, Fd: int32(fd), Pad: p.serial}
	if err := unix.EpollCtl(p.fd, unix.EPOLL_CTL_ADD, fd, &event); err != nil {
		return fmt.Errorf("%w: %w", errCannotWatch, err)
	}
	if fd >= len(p.watches) {
		p.watches = append(p.watches, make([]watch, fd+1-len(p.watches))...)
	}
	p.watches[fd] = watch{w, p.serial, interest}
	return nil
}

func (p *poller) want(fd int, interest uint32) {
	if interest == 0 {
		interest = wantNothing
	}
	if w := &p.watches[fd]; w.interest != interest {
		w.interest = interest
		event := unix.EpollEvent{Events: interest, Fd: int32(fd), Pad: w.serial}
		_ = unix.EpollCtl(p.fd, unix.EPOLL_CTL_MOD, fd, &event) // allocates nothing, so it cannot fail
	}
}

// discard closes fd. Closing alone would leave it in the set for as long as a
// child, or a process that failed to take over, has a copy.
func (p *poller) discard(fd int) {
	p.remove(fd)
	_ = unix.Close(fd)
}

func (p *poller) remove(fd int) {
	if fd < len(p.watches) && p.watches[fd].watcher != nil {
		_ = unix.EpollCtl(p.fd, unix.EPOLL_CTL_DEL, fd, nil)
		p.watches[fd] = watch{}
	}
}

func (p *poller) dispatch(event unix.EpollEvent) {
	if w := p.watches[event.Fd]; w.watcher != nil && w.serial == event.Pad {
		w.watcher.ready(event.Events)
	}
}

// wait passes each batch of events to handle, until that returns false or the
// poller is closed.
func (p *poller) wait(handle func([]unix.EpollEvent) bool) {
	events := make([]unix.EpollEvent, batchEvents)
	_ = p.raw.Read(func(uintptr) bool { // fails only when closed
		for {
			n, err := nowait.EpollEvents(p.fd, events)
			switch {
			case errors.Is(err, unix.EINTR):
			case n <= 0:
				return false
			case !handle(events[:n]):
				return true
			}
		}
	})
}

func (p *poller) close() error { return p.file.Close() }
