package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/gateway"
	"github.com/seamgate/seamgate/internal/keyring"
)

func (e *exam) checkDir() {
	const check = "directory"
	dir := e.cfg.Dir
	nearest := dir
	info, err := os.Stat(nearest)
	for errors.Is(err, fs.ErrNotExist) && nearest != filepath.Dir(nearest) {
		nearest = filepath.Dir(nearest)
		info, err = os.Stat(nearest)
	}
	if err == nil && !info.IsDir() {
		err = fmt.Errorf("%s is not a directory", nearest)
	}
	// A gateway that runs has shown that its own user can use the directory.
	if err == nil && e.running == nil {
		if denied := unix.Access(nearest, unix.W_OK|unix.X_OK); denied != nil {
			err = fmt.Errorf("user %d cannot write to %s: %w", os.Geteuid(), nearest, denied)
		} else if untrusted := gateway.CheckDirOwner(dir); nearest == dir && untrusted != nil {
			e.addMessage(check, Failure, untrusted.Error())
			return
		}
	}
	switch {
	case err != nil:
		e.add(check, Failure, err.Error(), "make "+dir+" a directory of the gateway's user, or choose another with --dir")
	case nearest != dir:
		e.ok(check, "%s can be made", dir)
	case info.Mode()&(0o002|fs.ModeSticky) == 0o002:
		e.add(check, Warning, "every user can replace the sockets in "+dir, "chmod o-w "+dir)
	default:
		e.ok(check, "%s has mode %04o", dir, info.Mode().Perm())
	}
}

func (e *exam) checkKey() {
	const check = "key"
	path, held := e.cfg.KeyFile, e.keysHeld()
	if path == "" {
		switch {
		case len(held) > 0:
			e.ok(check, "the gateway holds %s", strings.Join(held, ", "))
		case e.cfg.Insecure || e.running != nil && !isLoopback(e.running.Listen):
			e.add(check, Warning, "there is none, so whoever reaches the port can join and call every service", "make one with `seamgate keygen`, and give it to every node with --key-file")
		default:
			e.ok(check, "none is needed on loopback")
		}
		return
	}
	ring, err := keyring.Load(path)
	if err != nil {
		e.add(check, Failure, err.Error(), "copy the key file of another node, or make the first with `seamgate keygen`")
		return
	}
	e.ok(check, "%s holds %s", path, strings.Join(ring.Fingerprints(), ", "))
	if info, err := os.Stat(path); err == nil && info.Mode()&0o006 != 0 {
		e.add(check, Warning, fmt.Sprintf("%s has mode %04o, which is open to every user", path, info.Mode().Perm()), "chmod o-rw "+path)
	}
	if e.running != nil && !slices.Equal(held, ring.Fingerprints()) {
		e.add(check, Warning, fmt.Sprintf("the gateway holds %v, which is not what the file holds", held), "run `seamgate reload`")
	}
}

func (e *exam) keysHeld() []string {
	if e.running != nil {
		return e.ownRow().Keys
	}
	return nil
}
