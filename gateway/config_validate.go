package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/fabric/rc"
	"github.com/seamgate/seamgate/gateway/internal/host"
	"github.com/seamgate/seamgate/internal/hostport"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/negotiate"
)

const (
	minMemoryBytes = 4 << 20
	minHeartbeat   = 10 * time.Millisecond
	// maxUnixPathBytes is what Linux's sockaddr_un holds.
	maxUnixPathBytes = 107
)

// Validate reports every setting that a gateway cannot start with, one a line,
// each under the name of its flag. It reads the key file and uses no network.
func (c Config) Validate() error {
	var p problems
	p.unless(c.Dir != "", "dir", "it is empty: name the run directory")
	p.add("name", ident.CheckName("node", c.Name))
	p.add("cluster", ident.CheckName("cluster", c.Cluster))
	c.checkAddresses(&p)
	c.checkLinks(&p)
	c.checkSockets(&p)
	c.checkRules(&p)
	c.checkAccess(&p)
	c.checkHTTP(&p)
	p.unless(c.Heartbeat == 0 || c.Heartbeat >= minHeartbeat, "heartbeat", "%v is too short: use at least %v, or 0 for none", c.Heartbeat, minHeartbeat)
	p.unless(c.ResumeWindow > 0, "resume-window", "%v leaves no time to resume: use a duration such as 60s", c.ResumeWindow)
	p.unless(c.MemoryBytes >= minMemoryBytes, "memory", "%d bytes are too few: use at least %dMiB", c.MemoryBytes, minMemoryBytes>>20)
	p.unless(c.SocketMode&^0o777 == 0 && c.SocketMode&0o600 == 0o600, "socket-mode", "%04o is not a mode that lets the owner in: use one such as 0600 or 0660", uint32(c.SocketMode))
	return errors.Join(p...)
}

type problems []error

func (p *problems) add(flag string, err error) {
	if err != nil {
		*p = append(*p, fmt.Errorf("--%s: %w", flag, err))
	}
}

func (p *problems) unless(ok bool, flag, format string, args ...any) {
	if !ok {
		p.add(flag, fmt.Errorf(format, args...))
	}
}

func (c Config) checkAddresses(p *problems) {
	needKey := func(flag, address string) {
		p.unless(c.KeyFile != "" || c.Insecure || isLoopback(address), flag,
			"%s is not a loopback address, and whoever reaches it could join: give --key-file (`seamgate keygen` makes a key), or --insecure on a network that you trust", address)
	}
	if err := checkListenAddress(c.Listen); err != nil {
		p.add("listen", err)
	} else {
		needKey("listen", c.Listen)
	}
	if c.Advertise != "" {
		if err := checkDialAddress(c.Advertise); err != nil {
			p.add("advertise", err)
		} else {
			p.unless(!hostIP(c.Advertise).IsUnspecified(), "advertise", "peers cannot dial %s: give an address of this host", c.Advertise)
			needKey("advertise", c.Advertise)
		}
	}
	for _, seed := range c.Join {
		p.add("join", checkDialAddress(seed))
	}
	if c.KeyFile != "" {
		_, err := host.LoadKeys(context.Background(), c.KeyFile)
		p.add("key-file", err)
		p.unless(!c.Insecure, "insecure", "it contradicts --key-file: give one of the two")
	}
}

func (c Config) checkLinks(p *problems) {
	p.add("wire", checkWire(c.Wire))
	p.add("local-wire", checkWire(c.LocalWire))
	p.unless(len(c.Transports) > 0, "transports", "none is allowed: name at least one of shm, rc and tcp")
	for _, transport := range c.Transports {
		_, err := fabric.ParseTransport(string(transport))
		p.add("transports", err)
	}
	_, err := negotiate.ParsePolicy(c.PeerReleases)
	p.add("peer-releases", err)

	_, err = netip.ParseAddr(c.RCAddress)
	p.unless(c.RCAddress == "" || err == nil, "rc-address", "%q is not an IP address: give that of the RDMA device's interface, with no port", c.RCAddress)
	within := func(flag string, value, least, most int) {
		p.unless(value >= least && value <= most, flag, "%d is out of range: use %d to %d", value, least, most)
	}
	within("rc-retry-count", c.RCRetryCount, 0, 7)
	within("rc-ack-timeout", c.RCAckTimeout, 1, 31)
	within("rc-rnr-retries", c.RCRNRRetries, 0, 7)
	within("rc-tos", c.RCTOS, 0, 255)
	if c.RCWindow != 0 {
		within("rc-window", c.RCWindow, fabric.MinReceives, rc.MaxWindow)
	}
	p.unless(c.RCBudgetBytes >= 0 && c.RCBudgetBytes <= max(c.MemoryBytes/rcLargestShare, 0), "rc-budget",
		"%d bytes do not fit in a quarter of --memory: lower the one or raise the other", c.RCBudgetBytes)
}

func checkWire(wire negotiate.Range) error {
	_, err := negotiate.ParseRange(wire.String())
	return err
}

func (c Config) checkSockets(p *problems) {
	exposed := map[string]bool{}
	for _, e := range c.Expose {
		p.add("expose", ident.CheckName("service", e.Service))
		p.add("expose", e.Address.check(checkDialAddress))
		p.unless(!exposed[e.Service], "expose", "service %q is exposed twice: give each server a name of its own", e.Service)
		exposed[e.Service] = true
	}
	taken := map[Address]bool{{"tcp", c.Listen}: true}
	for _, f := range c.Forward {
		_, err := ident.ParseTarget(f.Target.String())
		p.add("forward", err)
		p.add("forward", f.Address.check(checkListenAddress))
		anyPort := f.Address.Network == "tcp" && strings.HasSuffix(f.Address.Address, ":0")
		p.unless(anyPort || !taken[f.Address], "forward", "%q is listened on twice: give each listener an address of its own", f.Address)
		taken[f.Address] = true
	}
}

func (a Address) check(checkTCP func(string) error) error {
	switch {
	case a.Network == "tcp":
		return checkTCP(a.Address)
	case a.Network != "unix":
		return fmt.Errorf("unknown network %q: use tcp or unix", a.Network)
	case a.Address == "" || len(a.Address) > maxUnixPathBytes:
		return fmt.Errorf("the socket path %q has %d bytes: use 1 to %d", a.Address, len(a.Address), maxUnixPathBytes)
	}
	return nil
}

func checkListenAddress(address string) error {
	_, _, err := checkHostPort(address)
	return err
}

func checkDialAddress(address string) error {
	host, port, err := checkHostPort(address)
	if err == nil && (host == "" || port == 0) {
		return fmt.Errorf("%q cannot be dialled: give a host, and a port other than 0", address)
	}
	return err
}

// checkHostPort also refuses a host that can be neither an IP address nor a name.
func checkHostPort(address string) (host string, port uint16, err error) {
	host, port, err = hostport.Split(address)
	if errors.Is(err, hostport.ErrForm) {
		err = fmt.Errorf("%w, such as 10.0.0.1:%[2]s or [fd00::1]:%[2]s", err, DefaultPort)
	}
	if err != nil {
		return "", 0, err
	}
	// A name that ends in a number is a mistyped IP address, and would never resolve.
	_, notNumeric := strconv.Atoi(host[strings.LastIndex(host, ".")+1:])
	named := notNumeric != nil && ident.CheckName("host", host) == nil
	if host != "" && !named && !hostIP(address).IsValid() {
		return "", 0, fmt.Errorf("the host of %q is neither an IP address nor a host name", address)
	}
	return host, port, nil
}

// hostIP returns the zero Addr for a host name.
func hostIP(address string) netip.Addr {
	host, _, _ := net.SplitHostPort(address)
	ip, _ := netip.ParseAddr(host)
	return ip.Unmap()
}

// isLoopback trusts no name but localhost: another may resolve differently tomorrow.
func isLoopback(address string) bool {
	return hostIP(address).IsLoopback() || strings.HasPrefix(strings.ToLower(address), "localhost:")
}
