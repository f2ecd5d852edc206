//go:build lab

package rc

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/e2e/lab"
	"github.com/seamgate/seamgate/internal/admin"
)

// tight leaves a sender no slack: the smallest window, and so the smallest
// completion queue, with no RNR retry and no other transport.
var tight = []string{"--transports", "rc", "--rc-window", "6", "--rc-rnr-retries", "0", "--heartbeat", "0"}

// rnrCount adds up what the devices count of receivers that were not ready,
// under Soft-RoCE's names and mlx5's.
func (s *scene) rnrCount() (count int64) {
	s.Helper()
	for _, h := range []*lab.Host{s.a, s.b} {
		counters := s.deviceCounters(h)
		count += counters["rcvd_rnr_err"] + counters["send_rnr_err"] + counters["out_of_buffer"]
	}
	return count
}

func TestSixteenGatewaysCannotOverrunOneThatIsPaused(t *testing.T) {
	const links, messages = 16, 40
	s := newScene(t)
	c := s.newCluster(tight...)
	receiver := c.add(s.b, "receiver")
	for i := range links {
		// Go's runtime follows each wake-up with many short sleeps. Without timer slack to
		// merge them, sixteen idle gateways can saturate an emulated processor.
		c.add(s.a, fmt.Sprint("s", i), "--wire", fmt.Sprint(1+i%2)).prelude = "echo 50000000 >/proc/$$/timerslack_ns; exec"
	}
	senders := c.nodes[1:]
	// One at a time: sixteen joins at once would swamp an emulated processor.
	for _, n := range c.nodes {
		c.start(n)
		n.await("the receiver is known", func(status admin.Status) bool { return status.Members[0].Node == receiver.name })
	}
	sink, source := s.startClient(receiver), s.startClient(senders...)
	source.do("flood sink@receiver 1")
	receiver.awaitLinks("rc", senders...)
	rnr, arrived := s.rnrCount(), s.packets(s.b)

	receiver.process.Signal(syscall.SIGSTOP)
	s.packets(s.b) // the agent acts in order, so the signal has been sent
	source.tell("flood sink@receiver", messages)
	last := arrived
	s.eventually(func() error {
		previous := last
		if last = s.packets(s.b); last < arrived+2*links || last != previous {
			return fmt.Errorf("until the flood has come and stalled: %d packets", last-arrived)
		}
		return nil
	})
	if got := sink.number("count"); got != links {
		t.Errorf("%d messages passed a gateway that was stopped", got-links)
	}
	receiver.process.Signal(syscall.SIGCONT)

	source.result()
	if got := sink.number("count"); got != links*(1+messages) {
		t.Errorf("%d of %d messages arrived", got, links*(1+messages))
	}
	for _, n := range c.nodes {
		n.wantCleanRC()
	}
	if now := s.rnrCount(); now != rnr {
		t.Errorf("the devices counted %d RNRs", now-rnr)
	}
}

func TestOneWayFloodsPassTheSmallestWindow(t *testing.T) {
	const messages = 200
	for _, wire := range []string{"1", "2"} {
		t.Run("Wire"+wire, func(t *testing.T) {
			s := newScene(t)
			c := s.newCluster(tight...)
			a, b := c.add(s.a, "a", "--wire", wire), c.add(s.b, "b", "--wire", wire)
			c.start()
			a.awaitMembers()
			b.awaitMembers()
			atA, atB := s.startClient(a), s.startClient(b)
			rnr := s.rnrCount()

			atA.do("flood sink@b", messages)
			atA.tell("flood sink@b", messages)
			atB.do("flood sink@a", messages)
			atA.result()

			if gotA, gotB := atA.number("count"), atB.number("count"); gotA != messages || gotB != 2*messages {
				t.Errorf("%d and %d messages arrived, want %d and %d", gotA, gotB, messages, 2*messages)
			}
			status, integrity := a.awaitLinks("rc", b), map[string]string{"1": admin.IntegrityNone, "2": admin.IntegrityCRC32C}[wire]
			if status.RC.Window != 6 || fmt.Sprint(status.Links[0].Wire) != wire || status.Links[0].Integrity != integrity {
				t.Errorf("the link was %+v with %+v", status.Links[0], status.RC)
			}
			a.wantCleanRC()
			b.wantCleanRC()
			if now := s.rnrCount(); now != rnr {
				t.Errorf("the devices counted %d RNRs", now-rnr)
			}
		})
	}
}
