package forward

import (
	"net"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"
)

// systemCalls are those that can wait even for a non-blocking socket: for a file
// system, or for the kernel to enlarge the table of descriptors. None is made
// under the lock. Tests replace them to stall one.
type systemCalls struct {
	connect func(backend) (fd int, err error)
	accept  func(listener int) (fd int, client netip.AddrPort, err error)
	lookup  lookupFunc
	remove  func(path string) error
	chmod   func(path string, mode os.FileMode) error
}

func realSystemCalls() systemCalls {
	return systemCalls{connect: startConnect, accept: acceptOne, lookup: net.DefaultResolver.LookupIPAddr, remove: removeFile, chmod: chmodFile}
}

// acceptOne also knows the address of a client that has reset already, which getpeername does not.
func acceptOne(listener int) (int, netip.AddrPort, error) {
	fd, name, err := unix.Accept4(listener, unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
	client, _ := ipAddress(name)
	return fd, client, err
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
