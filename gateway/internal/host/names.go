package host

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// lookUpTime bounds the look-up of a name.
const lookUpTime = 3 * time.Second

// Resolver has the form of net.Resolver.LookupNetIP.
type Resolver func(ctx context.Context, network, name string) ([]netip.Addr, error)

// System asks the host's resolver.
func System() Resolver { return net.DefaultResolver.LookupNetIP }

// nameOf returns the host of HOST:PORT if that is a name whose meaning can change.
func nameOf(address string) (name string, ok bool) {
	name, _, _ = net.SplitHostPort(address)
	_, notIP := netip.ParseAddr(name)
	return name, name != "" && notIP != nil && !strings.EqualFold(name, "localhost")
}

// lookUp returns at least one address, IPv4 first. Its error is the same for
// the same cause, where the resolver's own names a port that differs each time.
func (r Resolver) lookUp(ctx context.Context, name string) ([]netip.Addr, error) {
	ctx, cancel := context.WithTimeout(ctx, lookUpTime)
	defer cancel()
	ips, err := r(ctx, "ip", name)
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound || err == nil && len(ips) == 0 {
		return nil, fmt.Errorf("cannot resolve %q (no such host)", name)
	} else if err != nil {
		return nil, fmt.Errorf("cannot resolve %q (no usable answer from DNS)", name)
	}
	for i := range ips {
		ips[i] = ips[i].Unmap()
	}
	slices.SortStableFunc(ips, func(a, b netip.Addr) int { return a.BitLen() - b.BitLen() })
	return ips, nil
}

// Binding is a listener: the flag and the HOST:PORT that asked for it, and the IP that it got.
type Binding struct {
	Flag, Address string
	IP            netip.Addr
}

// Bind describes a listener whose address prints as bound.
func Bind(flag, address, bound string) Binding {
	at, _ := netip.ParseAddrPort(bound) // a Unix socket gets no IP, and so never moves
	return Binding{flag, address, at.Addr().Unmap()}
}

// Moved reports whether b was asked for by a name that no longer leads to it.
// While the name cannot be resolved, it has not moved.
func (r Resolver) Moved(ctx context.Context, b Binding) bool {
	now, _ := r.movedTo(ctx, b)
	return now.IsValid()
}

func (r Resolver) movedTo(ctx context.Context, b Binding) (netip.Addr, error) {
	name, ok := nameOf(b.Address)
	if !ok || !b.IP.IsValid() || b.IP.IsUnspecified() {
		return netip.Addr{}, nil
	}
	ips, err := r.lookUp(ctx, name)
	if err != nil || slices.Contains(ips, b.IP) {
		return netip.Addr{}, err
	}
	return ips[0], nil
}

// CheckNames finds the names that no longer mean what they did at the start.
func (r Resolver) CheckNames(ctx context.Context, a Advertised, listeners []Binding) (p Problems) {
	for _, b := range append(slices.Clip(listeners), Binding{"--advertise", a.asked, a.Address.Addr()}) {
		switch now, err := r.movedTo(ctx, b); {
		case err != nil:
			p.Warn("%s %s: %v, so the next start would fail: mend DNS, or give an IP address", b.Flag, b.Address, err)
		case b.Flag == "--advertise" && now.IsLoopback(): // a takeover would pass it over
		case now.IsValid():
			p.Warn("%s %s now resolves to %s, and the gateway still uses %s: run `seamgate upgrade` to follow it", b.Flag, b.Address, now, b.IP)
		}
	}
	return p
}

// CheckHostName finds that a node which is named after its host would get another name.
func CheckHostName(node, atStart, now string) (p Problems) {
	if node == atStart && now != atStart && now != "" {
		p.Warn("the host's name has changed from %s to %s, and with no --name the next gateway here would be another node: set --name %[1]s, and run `seamgate upgrade`", atStart, now)
	}
	return p
}
