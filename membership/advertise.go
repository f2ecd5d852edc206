package membership

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/seamgate/seamgate/internal/hostport"
)

// ResolveAdvertise returns the ip:port that peers should use for a gateway that
// listens on listen. advertise, if not empty, is a host or an IP, with or
// without a port. Without it, a wildcard gives way to a private address of this
// host. For a listener on port 0, pass the address that it was given.
func ResolveAdvertise(listen, advertise string) (string, error) {
	flag := "--listen"
	host, port, err := hostport.SplitDefault(listen, 0)
	if advertise != "" {
		flag = "--advertise"
		listenHost := host
		if host, port, err = hostport.SplitDefault(advertise, port); host == "" {
			host = listenHost
		}
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", flag, err)
	}
	ip := netip.IPv6Unspecified()
	if host != "" {
		ips, err := defaultTuning().lookUp(context.Background(), host)
		if err != nil {
			return "", fmt.Errorf("%s: %w", flag, err)
		}
		ip = ips[0]
	}
	if ip.IsUnspecified() && (advertise == "" || strings.HasPrefix(advertise, ":") && !strings.HasPrefix(advertise, "::")) {
		if ip, err = choosePrivate(hostAddresses()); err != nil {
			return "", fmt.Errorf("--listen %s is a wildcard and %w: set --advertise to the address that peers should use", listen, err)
		}
	}
	address, err := parseAddress(netip.AddrPortFrom(ip, port).String())
	if err != nil {
		return "", fmt.Errorf("%s: %w: set --advertise to one address of this host", flag, err)
	}
	return address.String(), nil
}

type hostAddress struct {
	ip netip.Addr
	// onDefaultRoute tells the host's network from its container bridges.
	onDefaultRoute bool
}

// hostAddresses returns the addresses of the interfaces that are up. What cannot
// be read is left out.
func hostAddresses() (found []hostAddress) {
	routes, _ := os.ReadFile("/proc/net/route")
	routed := defaultRouteInterfaces(string(routes))
	interfaces, _ := net.Interfaces()
	for _, nic := range interfaces {
		if nic.Flags&net.FlagUp == 0 {
			continue
		}
		addresses, _ := nic.Addrs()
		for _, address := range addresses {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil {
				found = append(found, hostAddress{prefix.Addr().Unmap(), slices.Contains(routed, nic.Name)})
			}
		}
	}
	return found
}

func defaultRouteInterfaces(routes string) (names []string) {
	const nameColumn, maskColumn = 0, 7
	for line := range strings.Lines(routes) {
		if columns := strings.Fields(line); len(columns) > maskColumn && columns[maskColumn] == "00000000" {
			names = append(names, columns[nameColumn])
		}
	}
	return names
}

// sharedRange is RFC 6598's, which container networks use as a private one.
var sharedRange = netip.MustParsePrefix("100.64.0.0/10")

// choosePrivate prefers IPv4, then the default route's interface. It does not
// guess between others: a wrong address makes a member that nobody can reach.
func choosePrivate(addresses []hostAddress) (netip.Addr, error) {
	for _, bits := range []int{32, 128} {
		var private []netip.Addr
		for _, a := range addresses {
			if a.ip.BitLen() != bits || !a.ip.IsPrivate() && !sharedRange.Contains(a.ip) {
				continue
			}
			if a.onDefaultRoute {
				return a.ip, nil
			}
			private = append(private, a.ip)
		}
		if len(private) == 1 {
			return private[0], nil
		}
		if len(private) > 1 {
			return netip.Addr{}, fmt.Errorf("this host has several private addresses %v", private)
		}
	}
	return netip.Addr{}, errors.New("this host has no private address")
}
