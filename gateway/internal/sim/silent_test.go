package sim

import (
	"strings"
	"testing"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/record"
)

// calm returns a world with no faults, and a process on each node.
func calm(t *testing.T) (w *world, caller, service *process) {
	c := newCluster(t, 1, newCoverage())
	c.resumeWindow = 2 * time.Second
	w = newWorld(c, steadyRules, 2)
	w.largestBytes = 1
	w.linkGateways()
	w.quiesce()
	return w, w.processes[0], w.processes[1]
}

func channelsOf(p *process) (count int) {
	p.locked(func() {
		for range p.endpoint.Conns() {
			count++
		}
	})
	return count
}

func TestASenderThatFreezesInMidRecordGivesUpItsMemory(t *testing.T) {
	w, sender, service := calm(t)
	sender.locked(func() {
		sender.routeTo(service.service).sender.Send(&record.Op{Done: func() {}}, make([]byte, 8<<20))
	})
	for range 40 {
		for _, e := range w.ends {
			e.step()
		}
	}
	w.check(channelsOf(service) == 1, "the record has not begun")
	sender.end.dead, sender.tick = true, nil // frozen, with its link intact
	for range 16 {
		w.quiesce()
		w.pass(w.resumeWindow / 8)
	}
	w.check(channelsOf(service) == 0, "the service still waits for the rest")
}

func TestAnOpenThatFillsItsFrameIsAnsweredWithinOne(t *testing.T) {
	w, caller, service := calm(t)
	terms := channel.Terms{Target: service.service.target, Channel: w.newID(), Generation: 1, Kind: channel.Records, RecordMin: 1, RecordMax: 1}
	terms.Origin = strings.Repeat("\x01", compat.MaxControlBytes-100)
	caller.end.link.Send(&compat.Frame{Kind: compat.Open, Path: caller.end.link.NewPath(), Payload: terms.Append(nil)})
	w.quiesce()
	w.check(channelsOf(service) == 1, "the channel was not accepted")
}
