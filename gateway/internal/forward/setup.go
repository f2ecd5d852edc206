package forward

import (
	"os"

	"golang.org/x/sys/unix"
)

// systemCalls are those that can wait even for a non-blocking socket: for a file
// system, or for the kernel to enlarge the table of descriptors. None is made
// under the lock. Tests replace them to stall one.
type systemCalls struct {
	connect func(backend) (fd int, err error)
	accept  func(listener int) (fd int, err error)
	remove  func(path string) error
	chmod   func(path string, mode os.FileMode) error
}

func realSystemCalls() systemCalls {
	return systemCalls{connect: startConnect, accept: acceptOne, remove: os.Remove, chmod: os.Chmod}
}

func acceptOne(listener int) (int, error) {
	fd, _, err := unix.Accept4(listener, unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
	return fd, err
}

// beginSetupLocked says that the caller will accept or connect without the lock.
// Until endSetupLocked it has descriptors that no socket lists, which a snapshot
// would miss. The forwarder must be neither frozen nor closed.
func (f *Forwarder) beginSetupLocked() { f.setups++ }

func (f *Forwarder) endSetupLocked() {
	if f.setups--; f.setups == 0 {
		f.setupsDone.Broadcast()
	}
}

// awaitSetupsLocked returns once every descriptor is listed. The caller has set
// frozen or closed, so no further setup begins. The lock is free while it waits.
func (f *Forwarder) awaitSetupsLocked() {
	for f.setups > 0 {
		f.setupsDone.Wait()
	}
}
