package host

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"

	"github.com/seamgate/seamgate/membership"
)

// Advertised is the address that a gateway gives its peers.
type Advertised struct {
	Address netip.AddrPort
	// Own says that it is, or was, an address of this host, and not that of a NAT or proxy.
	Own bool
	// Doubt says why it may not be what the operator meant, with a remedy, or is empty.
	Doubt string

	asked string // --advertise
}

// Advertise chooses the address for the settings listen and advertise, once the
// gateway listens on bound.
//
// Debian and others give a host's own name a loopback address in /etc/hosts, which is
// not what that name means to peers. So a name's other addresses go first, and then
// the one that would be advertised with no name.
func (r Resolver) Advertise(ctx context.Context, listen, bound, advertise string) (Advertised, error) {
	a, literal := Advertised{asked: advertise}, advertise
	boundIP := Bind("", "", bound).IP
	name, named := nameOf(advertise)
	_, port, _ := net.SplitHostPort(advertise)
	if named {
		ips, err := r.lookUp(ctx, name)
		if err != nil {
			return a, fmt.Errorf("--advertise: %w: mend DNS, or give an IP address", err)
		}
		usable := slices.IndexFunc(ips, func(ip netip.Addr) bool { return ip.IsLoopback() == boundIP.IsLoopback() })
		literal = net.JoinHostPort(ips[max(usable, 0)].String(), port)
	}
	chosen, err := membership.ResolveAdvertise(bound, literal)
	if err != nil {
		return a, err
	}
	if a.Address, err = netip.ParseAddrPort(chosen); err != nil {
		return a, err
	}
	const remedy = "give it the IP address at which the other nodes reach this host, or correct /etc/hosts"
	_, listensByName := nameOf(listen)
	switch ip := a.Address.Addr(); {
	case !ip.IsLoopback():
	case listensByName && boundIP.IsLoopback():
		a.Doubt = fmt.Sprintf("--listen %s resolves to the loopback address %s, which no other host can reach: %s", listen, boundIP, remedy)
	case named && !boundIP.IsLoopback():
		outcome := "which no other host can reach"
		if other, err := membership.ResolveAdvertise(bound, ":"+port); err == nil {
			a.Address, _ = netip.ParseAddrPort(other) // it has been parsed before
			outcome = "so peers are told " + other + " instead"
		}
		a.Doubt = fmt.Sprintf("--advertise %s resolves to the loopback address %s, %s: %s", advertise, ip, outcome, remedy)
	}
	a.Own = tryBind(a.Address.Addr()) == nil
	return a, nil
}

// tryBind asks the kernel, which also knows of local routes and of ip_nonlocal_bind.
func tryBind(ip netip.Addr) error {
	conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(ip, 0)))
	if err != nil {
		return err
	}
	return conn.Close()
}

// lacks reports whether ip is certainly not an address of this host.
func lacks(ip netip.Addr) bool {
	return ip.IsValid() && !ip.IsLoopback() && !ip.IsUnspecified() && errors.Is(tryBind(ip), syscall.EADDRNOTAVAIL)
}

// CheckAddresses finds the addresses at which the gateway cannot be reached.
// others is asked only if need be, for the HOST:PORT of each member and seed.
func CheckAddresses(a Advertised, listeners []Binding, others func() []string) (p Problems) {
	if a.Doubt != "" {
		p.Warn("%s", a.Doubt)
	}
	ip, told := a.Address.Addr(), false
	for _, b := range listeners {
		if lacks(b.IP) {
			p.Fail("this host no longer has the address %s, of %s %s: bring it back, or correct %[2]s and run `seamgate upgrade`", b.IP, b.Flag, b.Address)
			told = told || b.IP == ip
		}
	}
	if a.Own && !told && lacks(ip) {
		p.Fail("this host no longer has the address %s, which peers are told: bring it back, or correct any --advertise and run `seamgate upgrade`", ip)
	}
	if ip.IsLoopback() && a.Doubt == "" {
		addresses := others()
		slices.Sort(addresses)
		if i := slices.IndexFunc(addresses, func(other string) bool { return lacks(Bind("", "", other).IP) }); i >= 0 {
			p.Warn("peers are told the loopback address %s, which the node at %s cannot reach from its host: give --listen and --advertise an address that it can", a.Address, addresses[i])
		}
	}
	return p
}
