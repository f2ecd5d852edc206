package gateway

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/fabric/shm"
	"github.com/seamgate/seamgate/internal/rundir"
)

// portTries bounds the search for a port that is free for both TCP and UDP.
const portTries = 20

// sockets is what a gateway holds of its host, apart from the forwarder's.
type sockets struct {
	dir         string
	lock        *os.File
	tcp         *net.TCPListener
	udp         *net.UDPConn
	link, admin *net.UnixListener
	takeover    *net.UnixListener
	http        *net.TCPListener // nil without --http
}

func openSockets(cfg *Config) (*sockets, error) {
	s := &sockets{dir: cfg.Dir}
	var err error
	if s.lock, err = lockDir(cfg.Dir, cfg.SocketMode); err != nil {
		return nil, err
	}
	if err = s.listenPort(cfg.Listen); err == nil {
		s.link, err = listenUnix(rundir.LinkSocket(cfg.Dir), cfg.SocketMode)
	}
	if err == nil {
		s.admin, err = listenUnix(rundir.AdminSocket(cfg.Dir), 0o600)
	}
	if err == nil {
		s.takeover, err = listenUnix(rundir.TakeoverSocket(cfg.Dir), 0o600)
	}
	if err == nil {
		err = s.listenHTTP(cfg.HTTP)
	}
	if err != nil {
		return nil, errors.Join(err, s.remove())
	}
	return s, nil
}

// lockDir makes dir and takes its lock. The kernel drops the lock with its
// holder, so what a killed gateway leaves behind stands in nobody's way.
func lockDir(dir string, socketMode os.FileMode) (*os.File, error) {
	if err := makeDir(dir, socketMode); err != nil {
		return nil, fmt.Errorf("cannot make the run directory: %w: choose another with --dir", err)
	}
	if err := checkOwner(dir); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(rundir.LockFile(dir), os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot use the run directory: %w: choose another with --dir", err)
	}
	if err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		err = fmt.Errorf("another gateway is already running in %s: stop it, or give this one its own --dir", dir)
	} else if err != nil {
		err = fmt.Errorf("cannot lock %s: %w: choose a --dir on a local file system", lock.Name(), err)
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// makeDir leaves a directory that is already there as its owner made it.
func makeDir(dir string, socketMode os.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	switch err := os.Mkdir(dir, 0o700); {
	case errors.Is(err, fs.ErrExist):
		return nil
	case err != nil:
		return err
	}
	// Whoever may use the socket must be able to reach it, and no more.
	return os.Chmod(dir, 0o700|socketMode&0o022>>1)
}

// checkOwner refuses a directory, or a symbolic link to one, whose owner could
// swap the sockets in it.
func checkOwner(dir string) error {
	for _, stat := range []func(string, *unix.Stat_t) error{unix.Lstat, unix.Stat} {
		var info unix.Stat_t
		if err := stat(dir, &info); err != nil {
			return fmt.Errorf("cannot use the run directory %s: %w: choose another with --dir", dir, err)
		}
		if !isOwnUserOrRoot(info.Uid) {
			return fmt.Errorf("the run directory %s belongs to user %d, and this gateway runs as user %d: change its owner, or choose another with --dir",
				dir, info.Uid, os.Geteuid())
		}
	}
	return nil
}

// warnOfOpenFiles only warns: a container's volumes often have such modes, and
// no other user.
func (g *Gateway) warnOfOpenFiles() {
	if info, err := os.Stat(g.cfg.Dir); err == nil && info.Mode()&(0o002|fs.ModeSticky) == 0o002 {
		g.log.Warn("every user can replace the sockets in the run directory: chmod o-w it", zap.String("dir", g.cfg.Dir))
	}
	for _, warning := range keyFileWarnings(g.cfg.KeyFile) {
		g.log.Warn("the keys need attention", zap.String("problem", warning))
	}
}

func (s *sockets) listenPort(address string) error {
	at, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return fmt.Errorf("--listen %s: %w", address, err)
	}
	for range portTries {
		if s.tcp, err = net.ListenTCP("tcp", at); err != nil {
			break
		}
		bound, _ := s.tcp.Addr().(*net.TCPAddr)
		if s.udp, err = net.ListenUDP("udp", &net.UDPAddr{IP: at.IP, Port: bound.Port, Zone: at.Zone}); err == nil {
			return nil
		}
		_ = s.tcp.Close() // nothing was accepted on it
		if s.tcp = nil; at.Port != 0 {
			break
		}
	}
	return fmt.Errorf("%w: choose another address with --listen", err)
}

// listenUnix replaces a socket that a killed gateway left; the directory's lock
// shows that none is using it.
func listenUnix(path string, mode os.FileMode) (*net.UnixListener, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := shm.Listen(path)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, mode); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// remove closes the sockets and takes them out of the directory. The lock file
// stays: were it removed, two gateways could each lock a file of that name.
func (s *sockets) remove() error {
	var err error
	for _, path := range []string{rundir.LinkSocket(s.dir), rundir.AdminSocket(s.dir), rundir.TakeoverSocket(s.dir)} {
		if removal := os.Remove(path); !errors.Is(removal, fs.ErrNotExist) {
			err = errors.Join(err, removal)
		}
	}
	s.close()
	return err
}

// close gives up this process's hold on the sockets. Some are closed already.
func (s *sockets) close() {
	if s.tcp != nil {
		_, _ = s.tcp.Close(), s.udp.Close()
	}
	for _, listener := range []*net.UnixListener{s.link, s.admin, s.takeover} {
		if listener != nil {
			_ = listener.Close()
		}
	}
	if s.http != nil {
		_ = s.http.Close()
	}
	_ = s.lock.Close()
}
