package sockets

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/internal/rundir"
)

// lockDir makes dir and takes its lock. The kernel drops the lock with its
// holder, so what a killed gateway leaves behind stands in nobody's way.
func lockDir(dir string, socketMode os.FileMode) (*os.File, error) {
	if err := makeDir(dir, socketMode); err != nil {
		return nil, fmt.Errorf("cannot make the run directory: %w: choose another with --dir", err)
	}
	if err := CheckOwner(dir); err != nil {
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
	return os.Chmod(dir, dirMode(socketMode))
}

// dirMode lets whoever may use the socket reach it, and no more.
func dirMode(socketMode os.FileMode) os.FileMode { return 0o700 | socketMode&0o022>>1 }

// widenDir has the directory follow a --socket-mode that has become wider. The file
// at former has the mode from before.
//
// A directory may be closed on purpose, as the guard of an open socket or of other files.
// So it must have the very mode that the former one gave it, and hold nothing foreign.
func (s *Set) widenDir(former string) {
	dir, dirErr := os.Stat(s.cfg.Dir)
	before, formerErr := os.Lstat(former)
	entries, listErr := os.ReadDir(s.cfg.Dir)
	foreign := func(e fs.DirEntry) bool { return e.Type() != fs.ModeSocket && filepath.Ext(e.Name()) != ".lock" }
	if errors.Join(dirErr, formerErr, listErr) != nil || dir.Mode().Perm() != dirMode(before.Mode()) || slices.ContainsFunc(entries, foreign) {
		return
	}
	if wider := dir.Mode() | dirMode(s.cfg.SocketMode); wider != dir.Mode() {
		_ = os.Chmod(s.cfg.Dir, wider) // Closed tells of a failure
	}
}

// Closed says that the directory keeps out all whom --socket-mode lets in, with
// the remedy, or is empty.
func (s *Set) Closed() string {
	search := dirMode(s.cfg.SocketMode) & 0o011
	if search == 0 {
		return ""
	}
	info, err := os.Stat(s.cfg.Dir)
	if err != nil || info.Mode()&0o011 != 0 {
		return ""
	}
	whom := map[os.FileMode]string{0o010: "g", 0o001: "o", 0o011: "go"}[search]
	return fmt.Sprintf("--socket-mode %04o lets other users in, and the mode %04o of the run directory keeps them out: chmod %s+x %s",
		s.cfg.SocketMode, info.Mode().Perm(), whom, s.cfg.Dir)
}

// CheckOwner refuses a directory, or a symbolic link to one, whose owner could
// swap the sockets in it.
func CheckOwner(dir string) error {
	for _, stat := range []func(string, *unix.Stat_t) error{unix.Lstat, unix.Stat} {
		var info unix.Stat_t
		if err := stat(dir, &info); err != nil {
			return fmt.Errorf("cannot use the run directory %s: %w: choose another with --dir", dir, err)
		}
		if !IsOwnUserOrRoot(info.Uid) {
			return fmt.Errorf("the run directory %s belongs to user %d, and this gateway runs as user %d: change its owner, or choose another with --dir",
				dir, info.Uid, os.Geteuid())
		}
	}
	return nil
}

// AnyoneCanReplace reports whether every user may swap the sockets in the run directory.
func (s *Set) AnyoneCanReplace() bool {
	info, err := os.Stat(s.cfg.Dir)
	return err == nil && info.Mode()&(0o002|fs.ModeSticky) == 0o002
}
