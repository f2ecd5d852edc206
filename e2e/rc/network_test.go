//go:build lab

package rc

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/e2e/lab"
	"github.com/seamgate/seamgate/internal/admin"
)

func TestEachEndSendsInItsOwnTrafficClass(t *testing.T) {
	s := newScene(t)
	s.needGuests()
	atA, atB := &helper{s, s.start(s.a, "classes")}, &helper{s, s.start(s.b, "classes")}
	wantClasses := func(fromA, fromB string) {
		t.Helper()
		if gotA, gotB := atB.do("seen"), atA.do("seen"); gotA != fromA || gotB != fromB {
			t.Errorf("the packets of a have the classes %s and those of b %s, want %s and %s", gotA, gotB, fromA, fromB)
		}
	}
	wantClasses("[]", "[]")

	t.Log("an end with no class of its own follows the one that dials")
	near, far := &helper{s, s.start(s.a, "rawlink")}, s.startRaw(s.b, 7)
	near.do("open", s.a.IP, 7, 96)
	near.do("call", near.do("dial", far.address), 10)
	wantClasses("[96]", "[96]")

	t.Log("gateways take theirs from a flag and from a variable")
	// They differ, so whichever end accepts is asked for a class that is not its own.
	c := s.newCluster("--transports", "rc")
	a, b := c.add(s.a, "a", "--rc-tos", "106"), c.add(s.b, "b")
	b.prelude = "export SEAMGATE_RC_TOS=136; exec"
	// The bare link's last acknowledgement may have come since.
	atA.do("seen")
	atB.do("seen")
	c.start()
	a.awaitMembers()
	a.reach(b)
	wantClasses("[106]", "[136]")
	a.wantCleanRC()
	b.wantCleanRC()
}

// A bridge puts a second interface, with a device of its own, on the guest's cable. The
// bridge itself must not answer for the address, since it has no device.
const (
	addSecondDevice = `/usr/bin/ip link add eth1 mtu 9000 type veth peer name port1 mtu 9000
		/usr/bin/ip link add cable type bridge
		echo 1 >/proc/sys/net/ipv4/conf/cable/arp_ignore
		for name in port1 cable eth1; do ip link set $name up; done
		/usr/bin/ip link set port1 master cable
		rdma link add rxe1 type rxe netdev eth1`
	removeSecondDevice = `rdma link del rxe1; ip link del eth1; ip link del cable`
)

func TestRCFollowsItsAddressToAnotherDeviceAndLosesNothing(t *testing.T) {
	s := newScene(t)
	mend := s.disturb(s.b, addSecondDevice, removeSecondDevice)
	c := s.newCluster()
	a, b := c.add(s.a, "a"), c.add(s.b, "b")
	c.start()
	traffic := c.startTraffic()
	b.awaitLinks("rc", a)

	move := func(from, to, bridging, device string) {
		t.Helper()
		s.run(s.b, "sh", "-ec", fmt.Sprintf("ip addr del %s/24 dev %s; /usr/bin/ip link set eth0 %s; ip addr add %[1]s/24 dev %[4]s", s.b.IP, from, bridging, to))
		s.run(s.a, "/usr/bin/ip", "neigh", "flush", "dev", "eth0") // as a gratuitous ARP would
		b.await("the link is on "+device, func(status admin.Status) bool {
			return status.RC.Device == device && linkTo(status, a).Transport == "rc"
		})
		before := s.packetsOf(s.b, device)
		if traffic.progress(); s.packetsOf(s.b, device) == before {
			t.Errorf("%s has received nothing", device)
		}
	}
	move("eth0", "eth1", "master cable", "rxe1")
	s.wantText(b.process.Stderr(), "has left its interface on port 1 of RDMA device rxe0")
	move("eth1", "eth0", "nomaster", "rxe0")
	traffic.finish()

	b.stop(syscall.SIGTERM) // Soft-RoCE cannot remove a device that a process has open
	mend()
}

func (s *scene) packetsOf(h *lab.Host, device string) string {
	s.Helper()
	return s.run(h, "cat", "/sys/class/infiniband/"+device+"/ports/1/hw_counters/rcvd_pkts")
}
