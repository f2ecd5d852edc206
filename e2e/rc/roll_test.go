//go:build lab

package rc

import (
	"syscall"
	"testing"
)

func TestAClusterOnRCRollsToWire2AndBackUnderLoad(t *testing.T) {
	s := newScene(t)
	c := s.newCluster("--transports", "rc", "--rc-rnr-retries", "0")
	a, b := c.add(s.a, "a", "--wire", "1"), c.add(s.b, "b", "--wire", "1")
	c.add(s.b, "c", "--wire", "1")
	packets := s.packets(s.a)
	c.start()
	traffic := c.startTraffic()

	signals := []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL}
	restarts, mixed := 0, false
	for _, step := range []struct {
		offer string
		wire  int
	}{{"1-2", 2}, {"2", 2}, {"1-2", 2}, {"1", 1}} {
		for _, n := range c.nodes {
			n.wantCleanRC()
			n.stop(signals[restarts%len(signals)])
			restarts++
			n.flags = []string{"--wire", step.offer}
			c.start(n)
			traffic.progress()
			t.Logf("node %s is back with --wire %s", n.name, step.offer)
			if n == b {
				links := b.status().Links
				mixed = mixed || len(links) == 2 && links[0].Wire != links[1].Wire
			}
		}
		for _, l := range a.awaitLinks("rc", c.nodes[1:]...).Links {
			if l.Wire != step.wire {
				t.Errorf("with --wire %s everywhere there is the link %+v", step.offer, l)
			}
		}
	}
	traffic.finish()
	if !mixed {
		t.Error("no node used both versions at once")
	}
	if s.packets(s.a) == packets {
		t.Error("the device saw no packet")
	}
}
