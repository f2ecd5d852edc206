package lockfile

import (
	"errors"
	"io/fs"
	"os"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/presence"
	"github.com/seamgate/seamgate/internal/rundir"
)

// File implements registry.Locks. Expected is called by one goroutine at a time.
type File struct {
	dir  string
	mode os.FileMode
	log  *zap.Logger

	// open is nil, which knows nothing, while the file cannot be used.
	open atomic.Pointer[presence.File]
	// former is the one before, in which the proofs of older channels still hold.
	former atomic.Pointer[presence.File]
	// tried is the file that was last opened, or that failed to.
	tried fs.FileInfo
}

// Open makes the file if it is missing. The caller must be the directory's
// gateway. A file that cannot be used is logged, and proves nothing.
func Open(dir string, socketMode os.FileMode, log *zap.Logger) *File {
	f := &File{dir: dir, mode: socketMode, log: log}
	f.reopen(socketMode)
	return f
}

// Inherit is Open during a takeover that may yet fail: the file keeps its mode until Restore.
func Inherit(dir string, socketMode os.FileMode, log *zap.Logger) *File {
	f := &File{dir: dir, mode: socketMode, log: log}
	if info, err := os.Lstat(rundir.InstancesFile(dir)); err == nil {
		socketMode = info.Mode()
	}
	f.reopen(socketMode)
	return f
}

// Lost returns the file's path if nothing has it.
func (f *File) Lost() []string {
	path := rundir.InstancesFile(f.dir)
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return []string{path}
	}
	return nil
}

// Restore makes the file if it is missing, which a service of another user could not,
// and gives it this gateway's mode. The next Expected turns to it.
func (f *File) Restore() error {
	made, err := presence.Create(f.dir, f.mode)
	return errors.Join(err, made.Close())
}

func (f *File) reopen(socketMode os.FileMode) {
	next, err := presence.Create(f.dir, socketMode)
	if err != nil {
		f.log.Warn("this gateway cannot tell which services have died, so their callers wait out the resume window", zap.Error(err))
	}
	f.tried, _ = os.Lstat(rundir.InstancesFile(f.dir))
	_ = f.former.Swap(f.open.Swap(next)).Close() // a gateway holds no lock in it
}

// KernelBoot returns the boot id that libraries put in their proofs, or zero.
func (f *File) KernelBoot() ident.ID {
	probe := presence.NewInstance(f.dir, ident.New())
	defer probe.Close()
	proof, _ := probe.Lock() // Open has logged why it fails
	return proof.Boot
}

// ID implements registry.Locks.
func (f *File) ID() ident.ID { return f.open.Load().ID() }

// Judge implements registry.Locks.
func (f *File) Judge(instance ident.ID, proof channel.Proof) presence.Verdict {
	verdict := f.open.Load().Judge(instance, proof)
	if former := f.former.Load(); verdict == presence.Unknown && !proof.File.IsZero() && proof.File == former.ID() {
		return former.Judge(instance, proof)
	}
	return verdict
}

// Claimed implements registry.Locks.
func (f *File) Claimed(name string) bool { return f.open.Load().Claimed(name) }

// Expected implements registry.Locks. It first turns to the file that the
// directory has now: in the old one, a holder that has moved would be its own rival.
func (f *File) Expected() func(name string) bool {
	if info, err := os.Lstat(rundir.InstancesFile(f.dir)); err == nil && !os.SameFile(info, f.tried) {
		f.reopen(f.mode)
	}
	return f.open.Load().Expected(time.Now()).Has
}

// ClearExpected implements registry.Locks.
func (f *File) ClearExpected(name string) { f.open.Load().ClearExpected(name) }

// Close must follow the last Expected.
func (f *File) Close() { _, _ = f.open.Swap(nil).Close(), f.former.Swap(nil).Close() }
