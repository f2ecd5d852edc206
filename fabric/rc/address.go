//go:build rc && cgo && linux

package rc

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// addressCheckInterval bounds how long a move goes unnoticed that raises no
	// event, as between two IPoIB interfaces.
	addressCheckInterval = 2 * time.Second
	// causeTime lets the news of a removed device or a failed port come first. Those
	// take the address with them, and a removal needs more than the fabric's end.
	causeTime = 200 * time.Millisecond
)

func onNoDevice(err error) bool {
	return errors.Is(err, unix.ENODEV) || errors.Is(err, unix.EADDRNOTAVAIL)
}

func (f *Fabric) movedError() error {
	return fmt.Errorf("address %s has left its interface on port %d of RDMA device %s", f.address.Addr(), f.port, f.deviceName)
}

// watchAddress ends the fabric when its address moves. The listener stays where it
// was bound, and the connection manager tells only of a bond that changes its MAC.
// netdev is the index of the interface that had the address, or zero.
func (f *Fabric) watchAddress(netdev int) {
	tick := time.NewTicker(addressCheckInterval)
	defer tick.Stop()
	for moved := false; !moved; {
		select {
		case <-f.done:
			return
		case <-tick.C:
			moved = f.leftPort()
		case <-f.gidChanged:
			// Another VLAN of the same port is a move too. Listing the interfaces is
			// too costly for every tick.
			now, err := interfaceOf(f.address.Addr())
			moved = err == nil && netdev != 0 && now != netdev || f.leftPort()
		}
	}
	select {
	case <-f.done:
	case <-time.After(causeTime):
		f.end(f.movedError())
	}
}

// leftPort asks where a new listener would be bound. A failure that says nothing
// of the address, such as a lack of memory, is no reason to drop links.
func (f *Fabric) leftPort() bool {
	// Under the lock, no event of this id is fetched and taken for the listener's.
	f.mu.Lock()
	defer f.mu.Unlock()
	id, err := f.channel.newID()
	if err != nil {
		return false
	}
	defer id.destroy()
	if err := id.bind(netip.AddrPortFrom(f.address.Addr(), 0)); err != nil {
		return onNoDevice(err)
	}
	return !f.isOnPort(id)
}

// isOnPort takes an id that has been bound to the fabric's address.
func (f *Fabric) isOnPort(id cmID) bool { return id.verbs() == f.device.verbs && id.port() == f.port }

// interfaceOf returns the index of the interface that has ip, or zero.
func interfaceOf(ip netip.Addr) (int, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return 0, err
	}
	for _, candidate := range interfaces {
		addresses, err := candidate.Addrs()
		if err != nil {
			return 0, err
		}
		for _, address := range addresses {
			if network, ok := address.(*net.IPNet); ok && network.IP.Equal(ip.AsSlice()) {
				return candidate.Index, nil
			}
		}
	}
	return 0, nil
}
