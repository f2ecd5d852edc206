package sockets

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"github.com/seamgate/seamgate/internal/rundir"
)

// Lost returns the paths in the run directory that no longer lead to this
// gateway's lock and sockets. It may run beside any other method.
func (s *Set) Lost() (paths []string) {
	if path := rundir.LockFile(s.cfg.Dir); !isAt(path, *s.lockFile.Load()) {
		paths = append(paths, path)
	}
	for _, l := range s.listeners() {
		if !l.intact() {
			paths = append(paths, l.path)
		}
	}
	return paths
}

// NoteDirectory remembers the directory's mode and group, for Repair to restore.
// It must not run beside Repair.
func (s *Set) NoteDirectory() {
	if info, err := os.Stat(s.cfg.Dir); err == nil {
		s.dir = info
	}
}

// Repair makes the directory, the lock and the sockets again, as far as they are
// lost. It touches no socket unless it has the lock, and calls locked in between. It must
// not run beside Lend, Remove or Close, nor while another process shares the sockets.
func (s *Set) Repair(locked func()) error {
	if !isAt(rundir.LockFile(s.cfg.Dir), *s.lockFile.Load()) {
		if err := s.lockAgain(); err != nil {
			return err
		}
	}
	locked()
	for _, l := range s.listeners() {
		if l.intact() {
			continue
		}
		if err := l.bind(); err != nil {
			return fmt.Errorf("%w: let user %d write to %s", err, os.Geteuid(), s.cfg.Dir)
		}
	}
	return nil
}

func (s *Set) lockAgain() error {
	_, missing := os.Lstat(s.cfg.Dir)
	lock, err := lockDir(s.cfg.Dir, s.cfg.SocketMode)
	if err != nil {
		return err
	}
	if errors.Is(missing, fs.ErrNotExist) && s.dir != nil {
		// The mode was meant for that group, so it is not given to another.
		if os.Chown(s.cfg.Dir, -1, int(s.dir.Sys().(*syscall.Stat_t).Gid)) == nil {
			_ = os.Chmod(s.cfg.Dir, s.dir.Mode()) // Closed tells of a directory that keeps services out
		}
	}
	return s.holdLock(lock)
}

// holdLock makes lock the set's, in place of any before it. It owns lock, also when it fails.
func (s *Set) holdLock(lock *os.File) error {
	info, err := lock.Stat()
	if err != nil {
		return errors.Join(err, lock.Close())
	}
	_ = s.lock.Close() // there may be none
	s.lock = lock
	s.lockFile.Store(&info)
	return nil
}
