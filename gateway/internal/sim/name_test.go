package sim

import (
	"slices"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/gateway/internal/peers"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/control"
	"github.com/seamgate/seamgate/internal/presence"
	"github.com/seamgate/seamgate/internal/record"
)

// These follow the library and the registry.
const (
	offerPause      = 20 * time.Millisecond
	lastMessageTime = 1500 * time.Millisecond
	lingerTime      = 2 * time.Second
	graceTime       = 3 * time.Second
)

// name is where a process stands with its service's name. The library needs
// goroutines and a real file for this, so here are the steps of docs/names.md.
type name struct {
	mode   presence.Mode
	claims []*claim // the last is in the newest file

	offered, granted bool // on the present link
	offerAt          time.Duration

	leaving   record.Leaving // zero while it stays
	leftAt    time.Duration
	withdrawn bool
}

// keepName takes the next step to get the name, keep it or give it up, and reports whether there was one.
func (p *process) keepName() bool {
	n := &p.name
	switch {
	case !p.awake():
		return false
	case n.leaving != 0 && !n.withdrawn:
		p.withdraw()
	case n.leaving != 0:
		return p.finish()
	case slices.ContainsFunc(n.claims, (*claim).superseded):
		p.leave(record.HandingOver)
	case !p.claim():
		if len(n.claims) == 0 {
			return false
		}
		p.world.seen.happened[nameLostInWipe]++
		p.leave(record.HandingOver)
	case p.end == nil || n.offered || p.world.now < n.offerAt:
		return false
	default:
		offer := control.Service{Name: p.service.target.Service}
		if last := len(n.claims) - 1; last >= 0 {
			offer.Epoch, offer.File = n.claims[last].epoch, n.claims[last].file.id
		}
		n.offered = true
		p.end.link.Send(offer.Frame(compat.Offer))
	}
	return true
}

// claim reports whether the process has the name in the file that its directory has now.
func (p *process) claim() bool {
	n, file := &p.name, p.service.machine.file
	if p.lockless || len(n.claims) > 0 && n.claims[len(n.claims)-1].file == file {
		return true
	}
	c := file.take(p.service.target.Service, n.mode)
	if c != nil {
		n.claims, n.mode = append(n.claims, c), presence.Plain
	}
	return c != nil
}

func (p *process) answered(answer control.Service) {
	switch n := &p.name; {
	case n.leaving != 0:
	case answer.Refusal == "":
		n.granted = true
		p.service.machine.file.ClearExpected(answer.Name)
	case n.granted:
		p.world.seen.happened[displaced]++
		p.leave(record.HandingOver)
	default:
		n.offered, n.offerAt = false, p.world.now+offerPause
	}
}

// reachable reports whether the gateway routes the name to the process.
func (p *process) reachable() bool { return p.name.granted && !p.end.severed }

func (p *process) leave(how record.Leaving) {
	w, n := p.world, &p.name
	w.logf("%v leaves: %d", p, how)
	if n.leaving == 0 {
		n.leftAt = w.now
	}
	if n.leaving = how; how == record.Closing {
		until := w.now // the grace may have begun long ago, when its link ended
		if p.reachable() {
			until += graceTime
		}
		p.service.unannouncedAt = min(p.service.unannouncedAt, until)
	}
	p.locked(func() { p.records.Leave(how) })
}

func (p *process) withdraw() {
	n, service := &p.name, p.service.target.Service
	if n.leaving == record.HandingOver && len(n.claims) > 0 && p.claim() && !slices.ContainsFunc(n.claims, (*claim).superseded) {
		p.service.machine.file.expected[service] = p.world.now + p.world.resumeWindow
	}
	// A gateway reads the note at its next tick. Until then it goes by the grace
	// after its start or a withdrawal, and a holder that has long been detached has neither.
	if m := p.service.machine; !p.reachable() && m.gateway.uptime() > graceTime-peers.TickInterval {
		p.service.unannouncedAt = min(p.service.unannouncedAt, p.world.now)
	}
	if n.withdrawn = true; p.end != nil {
		p.end.link.Send(control.ServiceFrame(compat.Withdraw, service, ""))
	}
	for _, c := range n.claims {
		c.epoch = 0
	}
}

// finish ends a process that leaves once its senders have been told, or the time for a Close is up.
func (p *process) finish() bool {
	w, n := p.world, &p.name
	if n.leaving == record.Closing && w.now >= n.leftAt+lastMessageTime {
		p.leave(record.Closed)
	}
	for _, c := range n.claims {
		c.busy = p.records.Busy()
	}
	closing := n.leaving != record.HandingOver
	over := p.records.Settled() || closing && w.now >= n.leftAt+lingerTime
	for conn := range p.endpoint.Conns() {
		if conn.Opener() || conn.Terms().Kind != channel.Records {
			continue
		}
		// Close does not wait for every sender. Shutdown waits in vain for one that has gone without proof.
		sender, proved := w.farEnd(conn)
		if closing && over && (!conn.Delivered() || p.records.Busy()) || sender.ended && !proved {
			p.service.inDoubt = true
		}
	}
	if over {
		w.check(p.records.Doubt() == nil || w.harsh || p.service.inDoubt, "%v could reach its senders, but: %v", p, p.records.Doubt())
		p.close()
	}
	return over
}
