package keeper

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/gateway/internal/sockets"
)

// answerTime bounds each wait for the other process, but that for a gateway's next change.
const answerTime = 3 * time.Second

var errSilent = fmt.Errorf("it does not answer within %v", answerTime)

// wire is one end of a connection: a blocking socket outside Go's poller, so that
// a message wakes nobody who is not waiting for it.
type wire struct {
	fd   int
	peer *unix.Ucred

	sending       []byte
	body, control []byte
}

// newWire closes conn.
func newWire(conn *net.UnixConn) (*wire, error) {
	defer conn.Close()
	peer, err := sockets.PeerCredentials(conn)
	if err != nil {
		return nil, err
	}
	w := &wire{peer: peer, control: make([]byte, unix.CmsgSpace(4*maxDescriptors))}
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	if controlErr := raw.Control(func(fd uintptr) { w.fd, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) }); controlErr != nil || err != nil {
		return nil, errors.Join(controlErr, err)
	}
	if err := errors.Join(unix.SetNonblock(w.fd, false), w.limit(unix.SO_SNDTIMEO, answerTime), w.limit(unix.SO_RCVTIMEO, answerTime)); err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

// limit bounds each send or receive. Zero is no bound.
func (w *wire) limit(option int, wait time.Duration) error {
	return unix.SetsockoptTimeval(w.fd, unix.SOL_SOCKET, option, new(unix.NsecToTimeval(wait.Nanoseconds())))
}

func (w *wire) send(m *message, flags int) error {
	var rights []byte
	if len(m.fds) > 0 {
		rights = unix.UnixRights(m.fds...)
	}
	w.sending = m.append(w.sending[:0])
	for {
		n, err := unix.SendmsgN(w.fd, w.sending, rights, nil, flags|unix.MSG_NOSIGNAL)
		if err == nil && n < len(w.sending) {
			return io.ErrShortWrite
		}
		if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// receive returns the next message, whose descriptors are the caller's.
func (w *wire) receive() (*message, error) {
	var header [headerBytes]byte
	m := new(message)
	err := w.fill(header[:], m)
	if err == nil && string(header[:len(magic)]) != magic {
		err = errors.New("it does not speak the keeper's protocol")
	}
	if err == nil {
		m.kind = kind(binary.BigEndian.Uint16(header[4:]))
		w.body = append(w.body[:0], make([]byte, binary.BigEndian.Uint16(header[6:]))...)
		err = w.fill(w.body, m)
	}
	if err == nil {
		err = m.parse(w.body)
	}
	named := min(len(m.holds), len(m.fds))
	if err != nil || m.kind != kindChange {
		named = 0
	}
	closeAll(m.fds[named:])
	m.fds = m.fds[:named]
	return m, err
}

// fill never reads past a message, so descriptors arrive with their own.
func (w *wire) fill(p []byte, m *message) error {
	for len(p) > 0 {
		n, controlBytes, _, _, err := unix.Recvmsg(w.fd, p, w.control, unix.MSG_CMSG_CLOEXEC)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case errors.Is(err, unix.EAGAIN):
			return errSilent
		case err != nil:
			return err
		case n == 0:
			return io.EOF
		}
		controls, _ := unix.ParseSocketControlMessage(w.control[:controlBytes]) // written by the kernel
		for i := range controls {
			fds, _ := unix.ParseUnixRights(&controls[i])
			m.fds = append(m.fds, fds...)
		}
		p = p[n:]
	}
	return nil
}

// has reports whether any of the poll events is present now.
func (w *wire) has(events int16) bool {
	polled := []unix.PollFd{{Fd: int32(w.fd), Events: events}}
	n, _ := unix.Poll(polled, 0)
	return n > 0
}

// interrupt ends a receive on another goroutine. What has been sent still arrives.
func (w *wire) interrupt() { _ = unix.Shutdown(w.fd, unix.SHUT_RDWR) }

func (w *wire) close() { _ = unix.Close(w.fd) }

func closeAll(fds []int) {
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
}
