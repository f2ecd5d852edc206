package shm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/fabric"
)

// Client asks the Server at the other end of conn for a link. It takes conn
// over, and closes it on failure. The context bounds the set-up alone.
func Client(ctx context.Context, conn *net.UnixConn, opts Options) (fabric.Link, error) {
	return setUp(ctx, conn, opts, request)
}

// Server is the other side of Client, and makes the memory. It spends none
// until the client has sent a valid greeting.
func Server(ctx context.Context, conn *net.UnixConn, opts Options) (fabric.Link, error) {
	return setUp(ctx, conn, opts, grant)
}

func setUp(ctx context.Context, conn *net.UnixConn, opts Options, side func(*net.UnixConn, Options) (*link, error)) (fabric.Link, error) {
	if err := errors.Join(opts.check(), conn.SetDeadline(time.Time{})); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("shm set-up: %w", err)
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	l, err := side(conn, opts)
	if !stop() {
		if err == nil {
			l.Free()
		}
		err = context.Cause(ctx)
	}
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("shm set-up: %w", err)
	}
	return l, nil
}

func request(conn *net.UnixConn, opts Options) (*link, error) {
	offered := offer(opts)
	if _, err := conn.Write(offered.bytes()); err != nil {
		return nil, err
	}
	chosen, fds, err := readGreeting(conn, make([]byte, unix.CmsgSpace(2*4)))
	defer closeAll(fds...)
	if err != nil {
		return nil, err
	}
	if err := chosen.checkChoice(offered); err != nil {
		return nil, err
	}
	if len(fds) != 2 {
		return nil, fmt.Errorf("%w: it passed %d descriptors instead of 2", ErrProtocol, len(fds))
	}
	return attach(conn, fds[0], fds[1], clientToServer, chosen)
}

func grant(conn *net.UnixConn, opts Options) (*link, error) {
	wanted, _, err := readGreeting(conn, nil)
	if err != nil {
		return nil, err
	}
	chosen := offer(opts).meet(wanted)
	if err := chosen.checkChoice(offer(opts)); err != nil {
		return nil, err
	}
	memory, err := createSegment(segmentBytes(int(chosen.ringBytes)))
	if err != nil {
		return nil, err
	}
	defer closeAll(memory)
	bells, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("making the doorbell: %w", err)
	}
	defer closeAll(bells[:]...)
	if _, _, err := conn.WriteMsgUnix(chosen.bytes(), unix.UnixRights(memory, bells[1]), nil); err != nil {
		return nil, err
	}
	return attach(conn, memory, bells[0], serverToClient, chosen)
}

// attach makes a link. The two descriptors stay the caller's.
func attach(conn *net.UnixConn, memory, bellFD, direction int, chosen greeting) (*link, error) {
	control, err := newBell(conn)
	if err != nil {
		return nil, err
	}
	dataBell, err := adoptBell(bellFD)
	if err != nil {
		return nil, err
	}
	segment, err := mapSegment(memory, segmentBytes(int(chosen.ringBytes)))
	if err != nil {
		_ = dataBell.socket.Close()
		return nil, err
	}
	return newLink(segment, direction, int(chosen.messageBytes), control, dataBell), nil
}

// readGreeting returns the descriptors that came along, on failure too. With
// no room in oob for them, the kernel discards them.
func readGreeting(conn *net.UnixConn, oob []byte) (greeting, []int, error) {
	var buf [greetingBytes]byte
	var fds []int
	for have := 0; have < len(buf); {
		n, oobBytes, flags, _, err := conn.ReadMsgUnix(buf[have:], oob)
		if err == nil && n == 0 {
			err = io.EOF
		}
		if err != nil {
			return greeting{}, fds, fmt.Errorf("reading the peer's greeting: %w", err)
		}
		fds = append(fds, passedDescriptors(oob[:oobBytes])...)
		have += n
		if err := checkMagic(buf[:have]); err != nil {
			return greeting{}, fds, err
		}
		if flags&unix.MSG_CTRUNC != 0 {
			return greeting{}, fds, errors.New("descriptors were dropped: the peer passed too many, or this process is at its limit (ulimit -n)")
		}
	}
	return parseGreeting(buf), fds, nil
}
