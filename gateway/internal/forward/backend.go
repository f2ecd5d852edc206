package forward

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// fallbackDelay is how long one of several addresses has, at first, before the next is tried.
const fallbackDelay = 300 * time.Millisecond

// backend is an address to try.
type backend struct {
	family  int
	address unix.Sockaddr
	// brief marks an address that has fallbackDelay now, and connectTimeout after the others.
	brief bool
	// earlier is the first error of the addresses before it.
	earlier error
}

type lookupFunc func(ctx context.Context, host string) ([]net.IPAddr, error)

// resolve returns the addresses of a name, or of an address with a zone.
func resolve(ctx context.Context, lookup lookupFunc, host string, port uint16) ([]backend, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	found, err := lookup(ctx, host)
	var backends []backend
	for _, address := range found {
		ip, _ := netip.AddrFromSlice(address.IP)
		var zone uint32
		if zone, err = zoneIndex(address.Zone); err == nil {
			backends = append(backends, tcpBackend(ip, port, zone))
		}
	}
	return inOrder(backends), err
}

// zoneIndex takes the name or the number of a device.
func zoneIndex(zone string) (uint32, error) {
	if zone == "" {
		return 0, nil
	}
	device, err := net.InterfaceByName(zone)
	if err == nil {
		return uint32(device.Index), nil
	}
	if index, notNumber := strconv.ParseUint(zone, 10, 32); notNumber == nil {
		return uint32(index), nil
	}
	return 0, fmt.Errorf("zone %s: %w", zone, err)
}

func tcpBackend(ip netip.Addr, port uint16, zone uint32) backend {
	if ip = ip.Unmap(); ip.Is4() {
		return backend{family: unix.AF_INET, address: &unix.SockaddrInet4{Addr: ip.As4(), Port: int(port)}}
	}
	return backend{family: unix.AF_INET6, address: &unix.SockaddrInet6{Addr: ip.As16(), Port: int(port), ZoneId: zone}}
}

// inOrder has the two families take turns, so that one which is broken costs one
// fallbackDelay. A lone "::" means this host, which may be reachable only by IPv4.
func inOrder(backends []backend) []backend {
	if len(backends) == 1 {
		a, ok := backends[0].address.(*unix.SockaddrInet6)
		if !ok || !netip.AddrFrom16(a.Addr).IsUnspecified() {
			return backends
		}
		backends = append(backends, tcpBackend(netip.IPv4Unspecified(), uint16(a.Port), 0))
	}
	var first, other, all []backend
	for _, b := range backends {
		if b.brief = true; b.family == backends[0].family {
			first = append(first, b)
		} else {
			other = append(other, b)
		}
	}
	for i := range max(len(first), len(other)) {
		if i < len(first) {
			all = append(all, first[i])
		}
		if i < len(other) {
			all = append(all, other[i])
		}
	}
	return all
}
