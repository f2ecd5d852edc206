package harness

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

const (
	hostPort  = "7400"
	proxyPort = "7401"
	maxHosts  = 254
)

// Network is a bridge in a namespace of its own, to which each Host is wired.
// Nothing joins it to the machine's network.
type Network struct {
	t      testing.TB
	bridge *Host
	// addresses and ports count those that have been given out.
	addresses, ports int
}

// Host is a network namespace with one address. It shares the file system, so
// gateways on two hosts find each other's shm unless --transports forbids it.
type Host struct {
	IP string

	network   *Network
	namespace string
	number    int
	// port is the bridge's end of the host's cable.
	port string
}

// NewNetwork returns a network with no host, or calls Lacking.
func NewNetwork(t testing.TB) *Network {
	t.Helper()
	RequireRoot(t, "make network namespaces")
	Require(t, "ip", "ss", "nft")
	n := &Network{t: t}
	n.bridge = n.namespace()
	if err := errors.Join(
		n.bridge.feed("link add name br0 up type bridge", "ip", "-batch", "-"),
		n.bridge.feed(emptyRules, "nft", "-f", "-"),
	); err != nil {
		Lacking(t, "the kernel must have bridges and nftables for them: "+err.Error())
	}
	return n
}

func (n *Network) namespace() *Host {
	n.t.Helper()
	name := "seamgate-" + strings.ToLower(rand.Text()[:12])
	must(n.t, scopeOf(n.t).janitor.adoptNamespace(name))
	if _, err := tool("", "ip", "netns", "add", name); err != nil {
		Lacking(n.t, "making a network namespace needs CAP_SYS_ADMIN and CAP_NET_ADMIN: "+err.Error())
	}
	return &Host{network: n, namespace: name}
}

// AddHost returns a new host at a new address.
func (n *Network) AddHost() *Host {
	n.t.Helper()
	if n.addresses++; n.addresses > maxHosts {
		n.t.Fatalf("a network has room for %d addresses", maxHosts)
	}
	return n.plug(n.addresses)
}

func (n *Network) plug(number int) *Host {
	n.t.Helper()
	n.ports++
	h := n.namespace()
	// The range is set aside for documentation. The MAC address follows from the
	// IP address, so that a rebooted host keeps its neighbours' ARP entries true.
	h.number, h.IP, h.port = number, fmt.Sprintf("192.0.2.%d", number), fmt.Sprintf("port%d", n.ports)
	must(n.t, n.bridge.feed(fmt.Sprintf(
		"link add name %s up master br0 type veth peer name eth0 address 02:00:00:00:00:%02x netns %s",
		h.port, number, h.namespace), "ip", "-batch", "-"))
	must(n.t, h.feed(fmt.Sprintf(
		"link set dev lo up\naddress add %s/24 dev eth0\nlink set dev eth0 up", h.IP), "ip", "-batch", "-"))
	// The kernel learns of the carrier up to a second late, and drops packets until then.
	Eventually(n.t, "the cable of "+h.IP, func() error {
		near, err := tool("", "ip", "-n", h.namespace, "link", "show", "dev", "eth0")
		far, farErr := tool("", "ip", "-n", n.bridge.namespace, "-details", "link", "show", "dev", h.port)
		return errors.Join(err, farErr, Mentions(near, "state UP"), Mentions(far, "state UP", "state forwarding"))
	})
	return h
}

// Unplug removes the host's cable for good. Its kernel may go on trying to
// finish old connections, but nobody hears it.
func (h *Host) Unplug() {
	h.network.t.Helper()
	must(h.network.t, h.network.bridge.feed("link delete dev "+h.port, "ip", "-batch", "-"))
}

// Reboot unplugs the host and returns one at the same address that knows none
// of its connections. Kill its processes first.
func (h *Host) Reboot() *Host {
	h.network.t.Helper()
	h.Unplug()
	return h.network.plug(h.number)
}

// Command prepares a program to run on the host, with no process in between.
// A nil Host is the machine itself.
func (h *Host) Command(program string, args ...string) *exec.Cmd {
	if h == nil {
		return exec.Command(program, args...)
	}
	return exec.Command("ip", append([]string{"netns", "exec", h.namespace, program}, args...)...)
}

// Do calls f on a thread that is on the host. The sockets that f opens stay
// there; goroutines that it starts are not there. A nil Host is the machine itself.
func (h *Host) Do(f func() error) error {
	if h == nil {
		return f()
	}
	namespace, err := os.Open("/var/run/netns/" + h.namespace)
	if err != nil {
		return err
	}
	defer namespace.Close()
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked, so that the thread ends with the goroutine
		err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)
		if err == nil {
			err = f()
		}
		done <- err
	}()
	return <-done
}

func (h *Host) feed(script, program string, args ...string) error {
	cmd := h.Command(program, args...)
	cmd.Stdin = strings.NewReader(script + "\n")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s on %q: %w: %s", program, script, err, out)
	}
	return nil
}

// MoveTo makes the gateway run on a host from its next start. The cluster needs
// --insecure for that, or a key: see Cluster.UseKey.
func (g *Gateway) MoveTo(h *Host) {
	g.Host, g.Listen, g.Advertise = h, net.JoinHostPort(h.IP, hostPort), ""
}
