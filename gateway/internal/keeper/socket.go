package keeper

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/fabric/shm"
	"github.com/seamgate/seamgate/gateway/internal/sockets"
	"github.com/seamgate/seamgate/internal/rundir"
	"github.com/seamgate/seamgate/internal/sleep"
)

// watchInterval is how often the keeper looks at the run directory, and a gateway for a keeper.
const watchInterval = 200 * time.Millisecond

// displacedError says that the directory has another keeper.
type displacedError struct{ dir string }

func (e *displacedError) Error() string {
	return fmt.Sprintf("another keeper is already running in %s: stop it, or give this one another --dir", e.dir)
}

// socket is the keeper's lock and listener. It makes both anew when they are removed.
// It leaves the directory to the gateway, which knows the owner and mode that it needs,
// unless that is removed while descriptors wait for the next gateway.
type socket struct {
	dir      string
	watching sync.WaitGroup

	mu       sync.Mutex
	lock     *os.File
	listener *net.UnixListener // nil while there is no directory
	file     os.FileInfo
	// lastDir is the directory as it was last seen. awaiting is set while descriptors wait for a gateway.
	lastDir  *unix.Stat_t
	awaiting bool
}

// openSocket keeps the socket in place until ctx ends. It calls fail if another keeper takes it.
func openSocket(ctx context.Context, dir string, log *zap.Logger, fail context.CancelCauseFunc) (*socket, error) {
	s := &socket{dir: dir}
	_, err := s.mend()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		log.Info("the keeper waits for a gateway to make the run directory", zap.String("dir", dir))
	case err != nil:
		s.close()
		return nil, err
	default:
		log.Info("keeper is ready", zap.String("dir", dir))
	}
	s.watching.Go(func() {
		defer s.stopListening()
		for last := err; sleep.For(ctx, watchInterval); last = err {
			var made bool
			switch made, err = s.mend(); {
			case errors.As(err, new(*displacedError)):
				fail(err)
			case err != nil && (last == nil || last.Error() != err.Error()):
				log.Warn("no gateway can reach the keeper", zap.Error(err))
			case made:
				log.Info("keeper is ready", zap.String("dir", dir))
			}
		}
	})
	return s, nil
}

// mend reports whether it has made a new socket.
func (s *socket) mend() (made bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.restoreDirLocked()
	if err := s.lockLocked(); err != nil {
		return false, err
	}
	path := rundir.KeeperSocket(s.dir)
	if isAt(s.file, path) {
		return false, nil
	}
	_ = os.Remove(path) // the lock shows that it is stale; if it stays, Listen says so
	listener, err := shm.Listen(path)
	if err != nil {
		return false, fmt.Errorf("%w: run the keeper as the gateway's user, or as root", err)
	}
	if os.Geteuid() == 0 {
		err = openToAll(path) // the gateway may be of any user, and admit decides
	}
	if s.listener != nil {
		_ = s.listener.Close()
	}
	s.listener = listener
	s.file, _ = os.Lstat(path) // without it, the socket is made again
	return true, err
}

// restoreDirLocked is for the next gateway, which looks for a keeper as soon as it has
// made the directory. It would find none, and could not bind what this one holds.
func (s *socket) restoreDirLocked() {
	var now unix.Stat_t
	if unix.Stat(s.dir, &now) == nil {
		s.lastDir = &now
		return
	}
	if !s.awaiting || s.lastDir == nil || os.Mkdir(s.dir, 0o700) != nil {
		return // the lock says what is wrong
	}
	if dir, err := os.OpenFile(s.dir, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0); err == nil {
		// If these fail, the gateway says what it needs.
		_ = dir.Chown(int(s.lastDir.Uid), int(s.lastDir.Gid))
		_ = unix.Fchmod(int(dir.Fd()), s.lastDir.Mode&0o7777)
		_ = dir.Close()
	}
}

func (s *socket) setAwaiting(awaiting bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.awaiting = awaiting
}

// openToAll changes nothing but a socket: the directory's owner can put a link in its place.
func openToAll(path string) error {
	file, err := os.OpenFile(path, unix.O_PATH|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || info.Mode().Type() != fs.ModeSocket {
		return fmt.Errorf("%s has been replaced by something that is not a socket", path)
	}
	return os.Chmod(fmt.Sprintf("/proc/self/fd/%d", file.Fd()), 0o666) //nolint:gosec // It is the purpose.
}

func (s *socket) lockLocked() error {
	path := rundir.KeeperLock(s.dir)
	if s.lock != nil {
		if info, err := s.lock.Stat(); err == nil && isAt(info, path) {
			return nil
		}
	}
	// Readable by all, since the next keeper may be of the gateway's user where this one is root.
	// Without O_NONBLOCK, a FIFO of that name would hold it up for ever.
	lock, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0o644) //nolint:gosec // It is empty.
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w: run the keeper as the gateway's user, or as root", err)
	} else if err != nil {
		return fmt.Errorf("cannot use the run directory: %w: give the keeper the gateway's --dir", err)
	}
	if err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		_ = lock.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			return &displacedError{s.dir}
		}
		return fmt.Errorf("cannot lock %s: %w: choose a --dir on a local file system", path, err)
	}
	if s.lock != nil {
		_ = s.lock.Close()
	}
	s.lock = lock
	return nil
}

func isAt(file os.FileInfo, path string) bool {
	now, err := os.Lstat(path)
	return file != nil && err == nil && os.SameFile(file, now)
}

// accept returns os.ErrDeadlineExceeded at a deadline that is not zero. Any other error is worth a retry.
func (s *socket) accept(ctx context.Context, deadline time.Time) (w *wire, err error) {
	s.mu.Lock()
	listener := s.listener
	s.awaiting = !deadline.IsZero()
	s.mu.Unlock()
	if !deadline.IsZero() && !time.Now().Before(deadline) {
		return nil, os.ErrDeadlineExceeded
	}
	var conn *net.UnixConn
	if err = net.ErrClosed; listener != nil {
		_ = listener.SetDeadline(deadline) // if it is closed, so says the accept
		conn, err = listener.AcceptUnix()
	}
	if err == nil {
		s.setAwaiting(false)
		return newWire(conn)
	}
	sleep.For(ctx, gatherTime)
	return nil, err
}

// admit lets in the keeper's own user and root. A keeper that is root also serves
// the user whose gateway has made the directory's lock.
func (s *socket) admit(peer *unix.Ucred) error {
	var lock unix.Stat_t
	if sockets.IsOwnUserOrRoot(peer.Uid) || os.Geteuid() == 0 && unix.Lstat(rundir.LockFile(s.dir), &lock) == nil && lock.Uid == peer.Uid {
		return nil
	}
	return fmt.Errorf("user %d may not use the keeper of user %d: only the gateway's user or root may", peer.Uid, os.Geteuid())
}

func (s *socket) stopListening() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listener != nil {
		_ = s.listener.Close()
	}
}

// close waits for the end of openSocket's context. The lock file stays: were it
// removed, two keepers could each lock a file of that name.
func (s *socket) close() {
	s.watching.Wait()
	s.stopListening()
	if path := rundir.KeeperSocket(s.dir); isAt(s.file, path) {
		_ = os.Remove(path) // the next keeper replaces a stale one
	}
	if s.lock != nil {
		_ = s.lock.Close()
	}
}
