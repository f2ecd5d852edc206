package shm

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/fabric"
)

// maxAddressBytes is what sun_path holds beside its terminating zero.
const maxAddressBytes = len(unix.RawSockaddrUnix{}.Path) - 1

// Dial connects to the socket at path and runs Client on it.
func Dial(ctx context.Context, path string, opts Options) (fabric.Link, error) {
	conn, err := DialSocket(ctx, path)
	if err != nil {
		return nil, err
	}
	return Client(ctx, conn, opts)
}

// DialSocket connects to the Unix stream socket at path, which may be longer
// than a socket address.
func DialSocket(ctx context.Context, path string) (conn *net.UnixConn, err error) {
	err = withAddress(path, func(address *net.UnixAddr) error {
		conn, err = new(net.Dialer).DialUnix(ctx, "unix", nil, address)
		return err
	})
	return conn, err
}

// Listen makes a Unix stream socket at path, which must not exist and may be
// longer than a socket address. Closing the listener leaves the file in place,
// since a successor may have taken the socket over. Only the owner may connect,
// from the first moment and whatever the umask, until the caller widens the mode.
func Listen(path string) (listener *net.UnixListener, err error) {
	err = withAddress(path, func(address *net.UnixAddr) error {
		config := net.ListenConfig{Control: makePrivate}
		bound, err := config.Listen(context.Background(), "unix", address.Name)
		if err == nil {
			listener, _ = bound.(*net.UnixListener)
			listener.SetUnlinkOnClose(false)
		}
		return err
	})
	return listener, err
}

// makePrivate comes before the bind: Linux gives the file the socket's mode.
func makePrivate(_, _ string, raw syscall.RawConn) error {
	var err error
	controlErr := raw.Control(func(fd uintptr) { err = unix.Fchmod(int(fd), 0o600) })
	return errors.Join(controlErr, err)
}

// withAddress calls use with an address that leads to path during the call.
func withAddress(path string, use func(*net.UnixAddr) error) error {
	if path == "" || strings.HasPrefix(path, "@") {
		// Either would name an abstract socket, which no permission guards.
		path = "./" + path
	}
	if len(path) <= maxAddressBytes {
		return use(&net.UnixAddr{Net: "unix", Name: path})
	}
	dir, name := filepath.Split(path)
	fd, err := unix.Open(dir+".", unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return &os.PathError{Op: "open", Path: dir, Err: err}
	}
	defer closeAll(fd)
	short := fmt.Sprintf("/proc/self/fd/%d/%s", fd, name)
	if len(short) > maxAddressBytes {
		return fmt.Errorf("the file name of socket %s is too long: use one of at most 80 bytes", path)
	}
	err = use(&net.UnixAddr{Net: "unix", Name: short})
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		failure.Addr = &net.UnixAddr{Net: "unix", Name: path}
	}
	return err
}
