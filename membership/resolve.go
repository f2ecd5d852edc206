package membership

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/seamgate/seamgate/internal/hostport"
)

// maxSeedAddresses bounds the addresses of one seed. The rest of a longer
// answer is ignored: those members are found through gossip.
const maxSeedAddresses = 64

// lookUp returns the host's addresses: at least one, and IPv4 first.
func (t tuning) lookUp(ctx context.Context, host string) ([]netip.Addr, error) {
	if ip, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{ip.Unmap()}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, t.step)
	defer cancel()
	found, err := t.lookup(ctx, "ip", host)
	if err != nil {
		return nil, fmt.Errorf("cannot resolve %q: %w", host, err)
	}
	var ips []netip.Addr
	for _, ip := range found {
		if !slices.Contains(ips, ip.Unmap()) {
			ips = append(ips, ip.Unmap())
		}
	}
	if len(ips) == 0 {
		return nil, fmt.Errorf("%q has no address", host)
	}
	slices.SortStableFunc(ips, func(a, b netip.Addr) int { return a.BitLen() - b.BitLen() })
	return ips, nil
}

func (c *Cluster) resolveSeed(ctx context.Context, text string) ([]netip.AddrPort, error) {
	host, port, err := hostport.SplitDefault(text, c.address.Port())
	if err != nil {
		return nil, err
	}
	if host == "" {
		return nil, fmt.Errorf("%q names no host: use HOST:PORT", text)
	}
	ips, err := c.tuning.lookUp(ctx, host)
	if err != nil {
		return nil, err
	}
	var addresses []netip.AddrPort
	for _, ip := range ips[:min(len(ips), maxSeedAddresses)] {
		addresses = append(addresses, netip.AddrPortFrom(ip, port))
	}
	return addresses, nil
}

// isOwn reports whether the address is plainly this boot's. One that leads here
// through a NAT is recognised later, by the boot that answers.
func (c *Cluster) isOwn(address netip.AddrPort) bool {
	if address == c.address {
		return true
	}
	local, ok := c.transport.socket.LocalAddr().(*net.UDPAddr)
	if !ok || local.AddrPort().Port() != address.Port() {
		return false
	}
	ip := address.Addr()
	if bound := local.AddrPort().Addr().Unmap(); !bound.IsUnspecified() {
		return bound == ip
	}
	return ip.IsLoopback() || slices.ContainsFunc(hostAddresses(), func(a hostAddress) bool { return a.ip == ip })
}
