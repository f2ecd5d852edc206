package presence

import (
	"os"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/rundir"
)

// maxFiles bounds the files in which an instance keeps its lock. Channels
// carry the proof that they were opened with, and a gateway may still have the
// older file open, so the lock there must outlast the file's name.
const maxFiles = 8

// Instance is the lock that shows that a library instance lives. It belongs to
// one goroutine at a time.
type Instance struct {
	dir   string
	id    ident.ID
	files []*File // the newest last
}

// NewInstance returns an Instance that has no lock yet.
func NewInstance(dir string, id ident.ID) *Instance { return &Instance{dir: dir, id: id} }

// Lock makes sure of the lock in the file that the directory has now, and
// returns the proof of it. With an error the proof is zero.
func (i *Instance) Lock() (channel.Proof, error) {
	f := i.current()
	if f == nil {
		var err error
		if f, err = join(i.dir); err != nil {
			return channel.Proof{}, err
		}
		if err := f.lock(shared, instanceOffset(i.id)); err != nil {
			_ = f.Close()
			return channel.Proof{}, err
		}
		if i.files = append(i.files, f); len(i.files) > maxFiles {
			_ = i.files[0].Close()
			i.files = i.files[1:]
		}
	}
	proof := channel.Proof{File: f.id}
	// A container may have a boot id of its own, which would read as a reboot.
	if h, err := f.header(); err == nil && h.boot == f.boot {
		proof.Boot = f.boot
	}
	return proof, nil
}

func (i *Instance) current() *File {
	info, err := os.Lstat(rundir.InstancesFile(i.dir))
	if err != nil {
		return nil
	}
	for _, f := range i.files {
		if os.SameFile(info, f.info) {
			return f
		}
	}
	return nil
}

// Close frees the lock. From then on the instance counts as gone.
func (i *Instance) Close() {
	for _, f := range i.files {
		_ = f.Close()
	}
	i.files = nil
}
