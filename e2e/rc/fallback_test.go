//go:build lab

package rc

import (
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/internal/admin"
)

func TestTrafficMovesToTCPWhileTheDeviceIsAwayAndLosesNothing(t *testing.T) {
	s := newScene(t)
	c := s.newCluster()
	c.useKey()
	a, b := c.add(s.a, "a"), c.add(s.b, "b")
	c.start()
	traffic := c.startTraffic()
	a.awaitLinks("rc", b)
	traffic.progress()

	mend := s.removeDevice(s.b)
	b.awaitReason(a, "no RDMA device", "rdma link show")
	a.awaitReason(b, "off on node b")
	traffic.progress()

	mend()
	a.awaitLinks("rc", b)
	received, packets := b.awaitLinks("rc", a).RC.MessagesReceived, s.packets(s.b)
	traffic.progress()
	if b.status().RC.MessagesReceived == received || s.packets(s.b) == packets {
		t.Error("the traffic has not returned to the device")
	}
	traffic.finish()
	s.wantText(s.run(s.a, a.command("status")...), "rxe0", "0 RNR")
}

func TestRCAloneNeverFallsBack(t *testing.T) {
	s := newScene(t)
	c := s.newCluster()
	a, b := c.add(s.a, "a", "--transports", "rc"), c.add(s.b, "b")
	c.start()
	a.awaitMembers()
	b.echo()
	b.awaitService("echo")
	client := s.startClient(a)
	client.do("call echo@b")

	mend := s.removeDevice(s.a)
	a.await("node b has a problem and no link", func(status admin.Status) bool {
		return len(status.Links) == 0 && strings.Contains(status.Members[1].Problem, "no RDMA device")
	})
	client.tell("call echo@b")
	_, err := s.a.Run(s.ctx, "sh", "-c", `exec "$@" </dev/null`, "sh", "seamgate", "call", "echo@b", "--timeout", "3s", "--dir", a.dir)
	s.wantText(fmt.Sprint(err), "exit status 1", "not delivered")

	mend()
	client.result()
	a.awaitLinks("rc", b)
	if strings.Contains(a.process.Stderr(), `"transport": "tcp"`) || !strings.Contains(a.process.Stderr(), `"transport": "rc"`) {
		t.Errorf("the log shows links other than RC:\n%s", a.process.Stderr())
	}
}

func TestFivePercentPacketLossLosesNothing(t *testing.T) {
	s := newScene(t)
	c := s.newCluster("--transports", "rc", "--rc-ack-timeout", "14")
	a, b := c.add(s.a, "a"), c.add(s.b, "b")
	c.start()
	traffic := c.startTraffic()
	gaps := func() int64 {
		return s.deviceCounters(s.a)["out_of_seq_request"] + s.deviceCounters(s.b)["out_of_seq_request"]
	}
	before := gaps()

	const lose, heal = "/usr/sbin/tc qdisc add dev eth0 root netem loss 5%", "/usr/sbin/tc qdisc del dev eth0 root"
	mendA, mendB := s.disturb(s.a, lose, heal), s.disturb(s.b, lose, heal)
	s.eventually(func() error {
		if traffic.progress(); gaps() < before+100 {
			return fmt.Errorf("until the devices have seen 100 packets out of sequence: %d", gaps()-before)
		}
		return nil
	})
	traffic.finish()
	mendA()
	mendB()
	a.awaitLinks("rc", b)
	a.wantCleanRC()
	b.wantCleanRC()
}

// withoutIPCLock makes the memlock limit hold for root as it does for others.
const withoutIPCLock = "exec /usr/bin/setpriv --bounding-set -ipc_lock"

func TestAHostThatCannotUseRCGetsTCPAndARemedy(t *testing.T) {
	const hideLibraries = `mkdir -p /tmp/bare; cd /usr/lib/x86_64-linux-gnu; cp -L libc.so.6 libresolv.so.2 ld-linux-x86-64.so.2 /tmp/bare; cd /
		exec unshare -m sh -ec 'mount --bind /tmp/bare /usr/lib/x86_64-linux-gnu; exec "$@"' sh`
	const hideProviders = `exec unshare -m sh -ec 'mount -t tmpfs none /etc/libibverbs.d; exec "$@"' sh`
	for name, host := range map[string]struct {
		prelude  string
		noDevice bool
		reason   []string
	}{
		"NoLibraries": {prelude: hideLibraries, reason: []string{"libibverbs.so.1", "No such file", "install libibverbs1"}},
		"NoProviders": {prelude: hideProviders, reason: []string{"no RDMA provider", "rxe0", "install ibverbs-providers", "seamgate upgrade"}},
		"NoDevice":    {prelude: "exec", noDevice: true, reason: []string{"no RDMA device", "driver"}},
		"LowMemlock":  {prelude: "ulimit -l 64; " + withoutIPCLock, reason: []string{"450560 bytes needed, 65536 allowed", "ulimit -l"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.needGuests()
			c := s.newCluster()
			a, b := c.add(s.a, "a"), c.add(s.b, "b")
			if a.prelude = host.prelude; host.noDevice {
				defer s.removeDevice(s.a)()
			}
			c.start()
			traffic := c.startTraffic()
			a.awaitReason(b, host.reason...)
			b.awaitReason(a, "off on node a")
			traffic.finish()
		})
	}
}

func TestLinksBeyondTheMemlockBudgetUseTCPAndBothEndsSayWhy(t *testing.T) {
	s := newScene(t)
	s.needGuests()
	c := s.newCluster()
	a, b, late := c.add(s.a, "a"), c.add(s.b, "b"), c.add(s.b, "late")
	a.prelude = "ulimit -l 512; " + withoutIPCLock
	c.start()
	a.awaitMembers()
	a.reach(b)
	a.awaitLinks("rc", b)

	a.reach(late)
	a.awaitReason(late, "RC budget is spent", "524288", "memlock")
	late.awaitReason(a, "the peer's RC budget is spent")

	b.stop(syscall.SIGTERM)
	a.awaitLinks("rc", late)
}

func TestAHundredRestartsOfAPeerLeakNothing(t *testing.T) {
	s := newScene(t)
	c := s.newCluster("--transports", "rc")
	a, b := c.add(s.a, "a"), c.add(s.b, "b")
	c.start()
	a.awaitMembers()
	a.reach(b)
	held := func() (objects, descriptors int) {
		status := a.await("one queue pair is left", func(status admin.Status) bool { return len(status.Links) == 1 && status.RC.QueuePairs == 1 })
		listing := s.run(s.a, "sh", "-c", "for kind in qp cq mr cm_id; do rdma resource show $kind; done")
		return len(regexp.MustCompile(`comm seamgate`).FindAllString(listing, -1)),
			len(strings.Fields(s.run(s.a, "ls", fmt.Sprintf("/proc/%d/fd", status.PID))))
	}
	objects, descriptors := held()
	if objects < 6 {
		t.Fatalf("the kernel shows %d objects for a listener and a link", objects)
	}
	for range 100 {
		b.stop(syscall.SIGKILL)
		b.launch()
		s.must(b.process.WaitStderr(s.ctx, "link is up"))
	}
	s.eventually(func() error {
		if nowObjects, nowDescriptors := held(); nowObjects > objects || nowDescriptors > descriptors {
			return fmt.Errorf("%d kernel objects and %d descriptors have become %d and %d", objects, descriptors, nowObjects, nowDescriptors)
		}
		return nil
	})
}
