package presence

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"syscall"

	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/rundir"
)

// File is one opening of a run directory's lock file, safe for concurrent use.
// A nil File stands for one that could not be opened: it knows nothing.
type File struct {
	file *os.File
	info fs.FileInfo
	id   ident.ID
	boot ident.ID // the kernel's, as this process sees it; zero if unknown
	// slots orders this opening's writers, whose locks do not exclude each other.
	slots sync.Mutex
}

// Create opens the lock file for a gateway, and makes it if it is missing.
// Those whom socketMode lets attach may use it. The caller must be the
// directory's gateway, and can go on with the nil File that comes with an error.
func Create(dir string, socketMode os.FileMode) (*File, error) {
	f, err := open(dir)
	if errors.Is(err, errBlank) {
		if err = os.Remove(rundir.InstancesFile(dir)); err == nil {
			err = fs.ErrNotExist
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		f, err = create(dir, func(temp *os.File) error { return temp.Chmod(fileMode(socketMode)) })
	}
	if err != nil {
		return nil, unusable(dir, err)
	}
	if _, err = f.file.WriteAt(f.boot[:], bootOffset); err == nil && f.info.Mode().Perm() != fileMode(socketMode) {
		err = f.file.Chmod(fileMode(socketMode))
	}
	if err != nil {
		_ = f.Close()
		return nil, unusable(dir, err)
	}
	return f, nil
}

// join opens the lock file for a library. A gateway of release 0.1.0 makes
// none, so a missing one is made for the users of that gateway's socket. Only an
// attach does so: whatever polls would refill a directory that is being removed.
func join(dir string) (*File, error) {
	f, err := open(dir)
	if errors.Is(err, fs.ErrNotExist) {
		var socket fs.FileInfo
		if socket, err = os.Stat(rundir.LinkSocket(dir)); err == nil {
			f, err = create(dir, func(temp *os.File) error {
				owner := socket.Sys().(*syscall.Stat_t)
				return errors.Join(temp.Chmod(fileMode(socket.Mode())), temp.Chown(int(owner.Uid), int(owner.Gid)))
			})
		}
	}
	if err != nil {
		return nil, unusable(dir, err)
	}
	return f, nil
}

// fileMode gives read and write to each class that may write to the socket,
// which is what connecting takes.
func fileMode(socketMode os.FileMode) os.FileMode {
	return 0o600 | socketMode&0o022 | socketMode&0o022<<1
}

func unusable(dir string, cause error) error {
	remedy := "remove it and restart the gateway"
	switch {
	case errors.Is(cause, fs.ErrPermission):
		remedy = "run as the gateway's user, or start a gateway of this release with a --socket-mode that lets this user in"
	case errors.Is(cause, fs.ErrNotExist):
		remedy = "start a gateway in that directory"
	case errors.Is(cause, syscall.EMFILE):
		remedy = "raise `ulimit -n`: each service name keeps the file open"
	case errors.As(cause, new(syscall.Errno)):
		remedy = "the run directory must be writable, on a local file system"
	}
	return fmt.Errorf("cannot use the lock file %s: %w; %s", rundir.InstancesFile(dir), cause, remedy)
}

// create gives the file its name only when it is complete. Of several that try
// at once, all open the first one's.
func create(dir string, permit func(temp *os.File) error) (*File, error) {
	temp, err := os.CreateTemp(dir, ".instances-*")
	if err != nil {
		return nil, err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(header{id: ident.New()}.encode())
	if err = errors.Join(err, permit(temp), temp.Close()); err != nil {
		return nil, err
	}
	if err := os.Link(temp.Name(), rundir.InstancesFile(dir)); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return open(dir)
}

func open(dir string) (*File, error) {
	// O_NONBLOCK, because opening a device that is in the file's place might wait.
	file, err := os.OpenFile(rundir.InstancesFile(dir), os.O_RDWR|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if errors.Is(err, syscall.ELOOP) || errors.Is(err, syscall.EISDIR) {
		return nil, errNotRegular
	} else if err != nil {
		return nil, err
	}
	f := &File{file: file, boot: kernelBoot()}
	if err := f.identify(); err != nil {
		_ = file.Close()
		return nil, err
	}
	return f, nil
}

var errNotRegular = errors.New("it is not a regular file")

func (f *File) identify() (err error) {
	if f.info, err = f.file.Stat(); err != nil {
		return err
	}
	if !f.info.Mode().IsRegular() {
		return errNotRegular
	}
	h, err := f.header()
	stat := f.info.Sys().(*syscall.Stat_t)
	f.id = h.fileID(stat.Ino, stat.Dev)
	return err
}

func (f *File) header() (header, error) {
	b := make([]byte, headerBytes)
	n, err := f.file.ReadAt(b, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return header{}, err
	}
	return parseHeader(b[:n])
}

var kernelBoot = sync.OnceValue(func() ident.ID {
	text, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	id, _ := ident.Parse(strings.ReplaceAll(strings.TrimSpace(string(text)), "-", ""))
	return id // zero without /proc
})

// current reports whether the directory still has this file.
func (f *File) current() bool {
	info, err := os.Lstat(f.file.Name())
	return err == nil && os.SameFile(info, f.info)
}

// ID returns the file's identity, which no copy of it has.
func (f *File) ID() ident.ID {
	if f == nil {
		return ident.ID{}
	}
	return f.id
}

// Close frees every lock that was taken through f.
func (f *File) Close() error {
	if f == nil {
		return nil
	}
	// Closing alone would leave the locks with a child that has forked and not yet called exec.
	f.unlock(0, 0)
	return f.file.Close()
}
