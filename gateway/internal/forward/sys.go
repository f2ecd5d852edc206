package forward

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/gateway/internal/descriptors"
)

func socketMode(configured os.FileMode) os.FileMode { return cmp.Or(configured.Perm(), 0o600) }

// listen returns a raw non-blocking listener.
func listen(network, address string, mode os.FileMode) (int, error) {
	mode = socketMode(mode)
	hasFile := network == Unix && !strings.HasPrefix(address, "@")
	if hasFile {
		if err := removeStale(address); err != nil {
			return noFD, err
		}
	}
	fd := noFD
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		var err error
		controlErr := raw.Control(func(original uintptr) {
			if fd != noFD {
				_ = unix.Close(fd) // left from an address family that did not work
			}
			if fd, err = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0); err != nil {
				fd = noFD
			} else if network == TCP {
				err = prepareTCP(fd)
			} else {
				// The file is made with this mode, so it is never more open than asked.
				err = unix.Fchmod(fd, uint32(mode))
			}
		})
		return errors.Join(controlErr, err)
	}}
	config.SetMultipathTCP(false)
	ln, err := config.Listen(context.Background(), network, address)
	if err == nil {
		if unixListener, ok := ln.(*net.UnixListener); ok {
			unixListener.SetUnlinkOnClose(false)
		}
		err = ln.Close()
	}
	if err == nil && hasFile {
		err = os.Chmod(address, mode) // restores the bits that the umask removed
	}
	if err != nil && fd != noFD {
		_ = unix.Close(fd)
	}
	return fd, err
}

// removeStale removes a socket file that nobody listens on.
func removeStale(path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return nil //nolint:nilerr // If it is not simply absent, bind says what is wrong.
	}
	if info.Mode().Type() != os.ModeSocket {
		return fmt.Errorf("%s exists and is not a socket: remove it, or choose another path", path)
	}
	conn, err := new(net.Dialer).DialContext(context.Background(), Unix, path)
	switch {
	case errors.Is(err, unix.ECONNREFUSED):
		return os.Remove(path)
	case err == nil:
		_ = conn.Close()
	case !errors.Is(err, unix.EAGAIN):
		return fmt.Errorf("cannot tell whether %s is in use: %w", path, err)
	}
	return fmt.Errorf("another process listens on %s: stop it, or choose another path", path)
}

// prepareTCP makes any close a reset, also the kernel's when this process dies.
// Accepted sockets inherit these options from their listener.
func prepareTCP(fd int) error {
	return errors.Join(
		unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1}),
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1),
	)
}

// disableReset undoes prepareTCP's reset: the kernel goes on sending after a close.
func disableReset(fd int) {
	_ = unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{}) // a reset is the safe failure
}

// A peer that has vanished is noticed after 150 s of silence, as with Go's net package.
const (
	keepAliveInterval = 15 * time.Second
	keepAliveProbes   = 9
)

// keepAlive has the kernel ask a TCP socket's peer whether it is still there, after
// idle or keepAliveInterval, whichever is less. On failure the kernel's defaults apply.
func keepAlive(fd int, idle time.Duration) {
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, int(keepAliveInterval/time.Second))
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_KEEPCNT, keepAliveProbes)
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, int(min(max(idle, time.Second), keepAliveInterval)/time.Second))
}

// queuedBytes returns the length of a socket's queue: SIOCINQ or SIOCOUTQ.
func queuedBytes(fd int, queue uint) int {
	n, _ := unix.IoctlGetUint32(fd, queue) // fails only for a listener
	return int(n)
}

// pendingError returns and clears the error of a socket.
func pendingError(fd int) error {
	code, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ERROR)
	if err == nil && code != 0 {
		return unix.Errno(code)
	}
	return err
}

func localAddress(fd int) (netip.AddrPort, bool) {
	name, _ := unix.Getsockname(fd) // nil on failure
	return ipAddress(name)
}

// peerAddress returns the zero address for a socket that has been reset.
func peerAddress(fd int) netip.AddrPort {
	name, _ := unix.Getpeername(fd) // nil on failure
	address, _ := ipAddress(name)
	return address
}

// ipAddress gives IPv4 in its own form, also from a listener that takes both kinds.
func ipAddress(name unix.Sockaddr) (netip.AddrPort, bool) {
	switch a := name.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port)), true
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr).Unmap(), uint16(a.Port)), true
	}
	return netip.AddrPort{}, false
}

// withRemedy adds the remedy to an error that has one.
func withRemedy(err error) error {
	if errors.Is(err, unix.EMFILE) {
		return fmt.Errorf("%w: %s", err, descriptors.Remedy)
	}
	return err
}

func wouldBlock(err error) bool { return errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) }
