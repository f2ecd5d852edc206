package forward

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/internal/channel"
)

// batchAccepts bounds the accepts of one event, so that a storm of connections
// does not starve those that are open.
const batchAccepts = 32

// listener is the listening socket of one --forward.
type listener struct {
	forwarder *Forwarder
	route     *route
	fd        int
	bound     string
	// file is the Unix socket's file, to be removed unless another has taken its place.
	file os.FileInfo
	// provisional is set if it was newly bound for a takeover that may yet fail.
	provisional bool
}

func (f *Forwarder) bind(x Forward) error {
	fd, err := listen(x.Network, x.Address, f.cfg.SocketMode)
	if err == nil {
		err = f.addListener(x, fd)
	}
	if err != nil {
		return fmt.Errorf("forward %s to %s: %w", display(x.Network, x.Address), x.Target, err)
	}
	return nil
}

// addListener owns fd, also when it fails.
func (f *Forwarder) addListener(x Forward, fd int) error {
	l := &listener{forwarder: f, route: f.forwardRoute(x), fd: fd, bound: display(x.Network, x.Address)}
	if x.Network == Unix {
		l.file, _ = os.Lstat(x.Address) // without it, nothing is removed
	} else if address, ok := localAddress(fd); ok {
		l.bound = address.String()
	}
	f.listeners = append(f.listeners, l)
	return f.poller.add(fd, l, wantRead)
}

// ready leaves the accepts until the poller's goroutine has released the lock.
func (l *listener) ready(uint32) {
	f := l.forwarder
	f.beginSetupLocked()
	f.acceptable = append(f.acceptable, l)
}

func (l *listener) acceptBatch() {
	f := l.forwarder
	accepted, err := l.acceptWaiting()
	f.endpoint.Lock()
	defer f.endpoint.Unlock()
	defer f.endSetupLocked()
	for _, fd := range accepted {
		if err := l.carry(fd); err != nil {
			f.poller.discard(fd)
			f.report(l.route, err)
		}
	}
	if err != nil {
		// The connection stays in the backlog, and epoll would report it without end.
		f.report(l.route, fmt.Errorf("accept on %s: %w", l.bound, withRemedy(err)))
		f.poller.want(l.fd, wantNothing)
		f.sweepSoon()
	}
}

// acceptWaiting returns the sockets that it accepted, also with an error.
func (l *listener) acceptWaiting() (accepted []int, err error) {
	for range batchAccepts {
		switch fd, err := l.forwarder.calls.accept(l.fd); {
		case err == nil:
			accepted = append(accepted, fd)
		case errors.Is(err, unix.EAGAIN):
			return accepted, nil
		case errors.Is(err, unix.ECONNABORTED), errors.Is(err, unix.EINTR):
		default:
			return accepted, err
		}
	}
	return accepted, nil
}

// carry opens a channel for a socket, which has its options from the listener.
func (l *listener) carry(fd int) error {
	f, r := l.forwarder, l.route
	if err := f.admit(r, false); err != nil {
		return err
	}
	s := &socket{forwarder: f, route: r, fd: fd, state: carrying}
	if err := f.poller.add(fd, s, wantRead); err != nil {
		return err
	}
	conn, err := f.endpoint.Open(channel.Terms{Target: r.target, Kind: channel.Stream}, r.quota, s)
	if err == nil {
		s.register(conn)
	}
	return err
}

func (l *listener) hasFile(path string) bool {
	if l.file == nil {
		return false
	}
	now, err := os.Lstat(path)
	return err == nil && os.SameFile(now, l.file)
}

// removeFile must not be called under the lock.
func (l *listener) removeFile() {
	if l.hasFile(l.route.address) {
		_ = l.forwarder.calls.remove(l.route.address) // the next start replaces a stale one
	}
}
