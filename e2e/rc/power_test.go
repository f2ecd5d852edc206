//go:build lab

package rc

import (
	"fmt"
	"regexp"
	"slices"
	"syscall"
	"testing"

	"github.com/seamgate/seamgate/e2e/lab"
	"github.com/seamgate/seamgate/internal/admin"
)

// outage is one gateway with idle links to four on the other guest. Nothing but
// gossip can tell it that those have restarted.
type outage struct {
	s    *scene
	c    *cluster
	near *node
	fars []*node
	// callAll is the client's command to call all four.
	callAll []any
	client  *helper
}

func newOutage(s *scene) *outage {
	s.Helper()
	s.needGuests()
	o := &outage{s: s, c: s.newCluster("--heartbeat", "0", "--rc-retry-count", "7", "--resume-window", "10m"), callAll: []any{"call"}}
	o.near = o.c.add(s.a, "a")
	for i := range 4 {
		far := o.c.add(s.b, fmt.Sprint("b", i))
		o.fars, o.callAll = append(o.fars, far), append(o.callAll, "echo@"+far.name)
	}
	o.c.start(o.near)
	o.startFars()
	o.near.awaitMembers()
	o.client = s.startClient(o.near)
	o.client.do(o.callAll...)
	o.awaitFourQueuePairs()
	return o
}

func (o *outage) startFars() {
	o.s.Helper()
	for _, far := range o.fars {
		far.launch()
	}
	for _, far := range o.fars {
		o.s.must(far.process.WaitStderr(o.s.ctx, "gateway is ready"))
		far.echo()
	}
	for _, far := range o.fars {
		far.awaitService("echo")
		far.boot = far.status().Boot
	}
}

func (o *outage) awaitFourQueuePairs() {
	o.s.Helper()
	o.near.awaitLinks("rc", o.fars...)
	o.near.await("four queue pairs are left", func(status admin.Status) bool { return status.RC.QueuePairs == len(o.fars) })
}

// rebootUnseen stops the near gateway until the others and their services are
// back, so that however long that takes, gossip has declared nobody dead. It
// returns the queue pairs that still looked healthy then.
func (o *outage) rebootUnseen() (stale []string) {
	o.s.Helper()
	o.near.process.Signal(syscall.SIGSTOP)
	o.s.run(o.s.a, "true") // the agent acts in order, so the signal has been sent
	o.s.powerCut(o.s.b)
	o.s.must(o.s.b.Boot(o.s.ctx))
	o.startFars()
	stale = o.s.queuePairs(o.s.a)
	o.near.process.Signal(syscall.SIGCONT)
	return stale
}

// queuePairs returns the numbers of those of gateways that are ready to send.
func (s *scene) queuePairs(h *lab.Host) (numbers []string) {
	s.Helper()
	listing := s.run(h, "rdma", "resource", "show", "qp")
	for _, match := range regexp.MustCompile(`lqpn (\d+) .*type RC state RTS .*comm seamgate`).FindAllStringSubmatch(listing, -1) {
		numbers = append(numbers, match[1])
	}
	return numbers
}

func TestGossipReplacesStaleQueuePairsAfterAPowerCut(t *testing.T) {
	s := newScene(t)
	o := newOutage(s)
	exceeded := s.deviceCounters(s.a)["retry_exceeded_err"]

	stale := o.rebootUnseen()
	if len(stale) < 4 {
		t.Fatalf("after the reboot these queue pairs still look healthy: %v, want four", stale)
	}
	o.awaitFourQueuePairs()
	fresh := s.queuePairs(s.a)
	if len(fresh) < 4 || slices.ContainsFunc(fresh, func(number string) bool { return slices.Contains(stale, number) }) {
		t.Errorf("queue pairs %v have given way to %v", stale, fresh)
	}
	o.client.do(o.callAll...)

	// At retry count 7 Soft-RoCE never gives up, so this call cannot get through
	// by waiting for retries.
	o.client.process.Signal(syscall.SIGKILL)
	waiting := s.startClient(o.near)
	sent := o.near.status().RC.MessagesSent
	s.powerCut(s.b)
	waiting.tell("call", "echo@b0")
	o.near.await("the call has gone to a stale queue pair", func(status admin.Status) bool { return status.RC.MessagesSent > sent })
	o.rebootUnseen()
	waiting.result()
	o.awaitFourQueuePairs()

	o.near.wantCleanRC()
	if now := s.deviceCounters(s.a)["retry_exceeded_err"]; now != exceeded {
		t.Errorf("the device ran out of retries %d times", now-exceeded)
	}
}

// rebootWatched cuts the far guest's power and starts it again, with the near
// gateway running throughout. It returns the moment that the services are up.
func (o *outage) rebootWatched() {
	o.s.Helper()
	o.s.powerCut(o.s.b)
	o.s.must(o.s.b.Boot(o.s.ctx))
	o.startFars()
}
