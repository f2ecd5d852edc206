package presence

import (
	"os"
	"slices"
	"sync"
	"time"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
)

// maxFiles bounds the files in which an instance keeps its lock. Channels
// carry the proof that they were opened with, and a gateway may still have the
// older file open, so the lock there must outlast the file's name.
const maxFiles = 8

// Instance is the lock that shows that a library instance lives. It is safe for
// concurrent use.
type Instance struct {
	dir string
	id  ident.ID

	mu     sync.Mutex
	files  []*File // the newest last
	closed bool
}

// NewInstance returns an Instance that has no lock yet.
func NewInstance(dir string, id ident.ID) *Instance { return &Instance{dir: dir, id: id} }

// Lock makes sure of the lock in the file that the directory has now, and
// returns the proof of it. With an error the proof is zero.
func (i *Instance) Lock() (channel.Proof, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.closed {
		return channel.Proof{}, os.ErrClosed
	}
	var f *File
	if at := slices.IndexFunc(i.files, (*File).current); at >= 0 {
		f = i.files[at]
	} else {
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

// Take makes one attempt to claim a name. It fails with ErrHeld if another
// instance is in the way, which for Replace lasts only while that one is in Take
// itself. Any other error but ErrEpochsSpent says that locks cannot be had here.
func (i *Instance) Take(name string, mode Mode) (*Claim, error) {
	if mode != Replace && i.heldEarlier(name, mode) {
		return nil, ErrHeld
	}
	return take(i.dir, name, mode)
}

// heldEarlier looks in the files that have been wiped. A holder that locked the
// name there lives, and has only not come to the new file yet.
func (i *Instance) heldEarlier(name string, mode Mode) bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.ContainsFunc(i.files, func(f *File) bool {
		return (f.Claimed(name) || mode == Standby && f.busy(name)) && !f.current()
	})
}

// ExpectSuccessor is Claim.ExpectSuccessor for a name that has been given up
// already. Without a lock file it does nothing.
func (i *Instance) ExpectSuccessor(name string, window time.Duration) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	if len(i.files) == 0 {
		return nil
	}
	f := i.files[len(i.files)-1]
	return f.expectUnless(name, window, func() bool { return f.Claimed(name) })
}

// Close frees the lock. From then on the instance counts as gone.
func (i *Instance) Close() {
	i.mu.Lock()
	defer i.mu.Unlock()
	for _, f := range i.files {
		_ = f.Close()
	}
	i.files, i.closed = nil, true
}
