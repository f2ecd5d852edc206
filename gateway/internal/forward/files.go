package forward

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/internal/bounded"
	"github.com/seamgate/seamgate/internal/rundir"
)

const (
	// fileTime bounds a call on a listener's file, whose file system may hang.
	fileTime = 2 * time.Second
	// bindTime bounds the making of a listener, with the look-up of its name.
	bindTime = 10 * time.Second
)

func lstat(ctx context.Context, path string) (os.FileInfo, error) {
	return bounded.Call(ctx, fileTime, path, func() (os.FileInfo, error) { return os.Lstat(path) }, nil)
}

func removeFile(path string) error {
	return bounded.Do(context.Background(), fileTime, path, func() error { return os.Remove(path) })
}

func chmodFile(path string, mode os.FileMode) error {
	return bounded.Do(context.Background(), fileTime, path, func() error { return os.Chmod(path, mode) })
}

// listenInTime is listen for a name server or a file system that may not answer.
func (f *Forwarder) listenInTime(x Forward) (fd int, err error) {
	return bounded.Call(f.cfg.Stopping, bindTime, x.Address,
		func() (int, error) { return listen(x.Network, x.Address, f.cfg.SocketMode) },
		func(fd int) { _ = unix.Close(fd) }) // the next bind replaces a stale file
}

// Listening is a listener as it was configured, and the address that it got.
type Listening struct{ Network, Address, Bound string }

// Listening describes the listeners.
func (f *Forwarder) Listening() (all []Listening) {
	for _, l := range f.currentListeners() {
		all = append(all, Listening{l.network, l.address, l.bound})
	}
	return all
}

func (f *Forwarder) currentListeners() []*listener {
	f.endpoint.Lock()
	defer f.endpoint.Unlock()
	return slices.Clone(f.listeners)
}

// LostFiles returns the paths that no longer lead to their Unix listeners, and
// why it cannot tell of others.
func (f *Forwarder) LostFiles(ctx context.Context) (paths []string, doubts []error) {
	for _, l := range f.currentListeners() {
		if l.network != Unix || strings.HasPrefix(l.address, "@") {
			continue
		}
		switch now, err := lstat(ctx, l.address); {
		case err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ENOTDIR):
			doubts = append(doubts, err)
		case err != nil || l.file == nil || !os.SameFile(now, l.file):
			paths = append(paths, l.address)
		}
	}
	return paths, doubts
}

// Rebind gives the forward on a lost path a new listener. Its connections and counts
// stay. As for a Change, no takeover, Close or Change may begin before it returns.
func (f *Forwarder) Rebind(path string) error {
	i := slices.IndexFunc(f.listeners, func(l *listener) bool { return l.network == Unix && l.address == path })
	if i < 0 || f.listeners[i].hasFile(path) {
		return nil // a reload has come between
	}
	// bind would find that out by connecting, at every attempt.
	if err := bounded.Do(f.cfg.Stopping, fileTime, path, func() error {
		if _, err := os.Lstat(path); err == nil && rundir.Bound(path) {
			return fmt.Errorf("another process listens on %s: stop it, or choose another path", path)
		}
		return nil
	}); err != nil {
		return err
	}
	old := f.listeners[i]
	l, err := f.bind(Forward{Network: Unix, Address: path, Target: old.route.target})
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w: make its directory, for user %d", err, os.Geteuid())
	} else if err != nil {
		return err
	}
	f.endpoint.Lock()
	f.listeners[i], l.route, old.route = l, old.route, nil
	f.poller.want(old.fd, wantNothing)
	f.poller.want(l.fd, wantRead)
	f.keepListenersLocked()
	f.endpoint.Unlock()
	old.close()
	return nil
}
