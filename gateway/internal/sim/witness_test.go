package sim

import (
	"slices"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/control"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/link"
)

// Work that is begun between frames causes more frames, so it needs an end.
const interruptOdds, maxInterruptedOperations = 12, 100

// witness stands between a process and the link to its gateway, and compares
// what the process is told with what is so. It implements link.Port and link.Handler.
type witness struct {
	link.Port
	link.Handler
	process *process
	paths   map[uint64]request
}

// request is the Open or Resume that made a path.
type request struct {
	channel.Terms
	sent bool
}

func (v *witness) Send(f *compat.Frame) link.Pressure {
	v.note(f, true)
	return v.Port.Send(f)
}

func (v *witness) note(f *compat.Frame, sent bool) {
	if f.Kind == compat.Open || f.Kind == compat.Resume || f.Kind == compat.Accept && !sent {
		terms, err := channel.ParseTerms(f.Payload)
		v.process.world.check(err == nil, "%v", err)
		v.paths[f.Path] = request{Terms: terms, sent: sent || f.Kind == compat.Accept}
	}
}

func (v *witness) Frame(f *compat.Frame) {
	p := v.process
	switch v.note(f, false); {
	case f.Kind == compat.Offered:
		answer, err := control.ParseService(f.Payload)
		p.world.check(err == nil, "the answer to an offer: %v", err)
		p.answered(answer)
		return
	case channel.IsGone(f):
		v.checkGone(v.paths[f.Path])
	case channel.IsMissed(f):
		p.world.seen.happened[missedAccept]++
	case f.Kind == compat.Detach:
		if code, _ := channel.ParseDetach(f.Payload); code == channel.NoRoute {
			v.noteRefusal(v.paths[f.Path])
		}
	}
	v.Handler.Frame(f)
	v.interrupt()
}

// interrupt plays another goroutine, which gets the lock between two frames of a
// batch and finds channels whose owners have yet to hear what has changed.
func (v *witness) interrupt() {
	p, w := v.process, v.process.world
	if w.slowOdds == 0 || !w.oneIn(interruptOdds) {
		return
	}
	p.endpoint.Lock()
	defer p.endpoint.UnlockUnsettled()
	if len(w.cancels) > 0 && w.oneIn(3) {
		if c := pick(w, w.cancels[max(len(w.cancels)-4, 0):]...); c.by == p {
			c.run(errCancelled)
		}
	} else if len(w.operations) < maxInterruptedOperations {
		w.request(p.routeTo(pick(w, w.services...)))
	}
}

func (v *witness) checkGone(r request) {
	w, instance := v.process.world, r.Opener
	if r.sent {
		instance = r.Instance
	}
	far, farOpened := w.processOf(instance), r.sent == r.Inquiry
	w.check(far != nil, "%v hears gone on a path that nobody has accepted", v.process)
	if far.ended {
		w.seen.happened[goneInstance]++
		return
	}
	w.seen.happened[goneChannel]++
	for c := range far.endpoint.Conns() {
		same := c.Terms().Channel == r.Channel && c.Opener() == farOpened
		withAnother := farOpened && c.Accepted() && c.Instance() != v.process.endpoint.Instance()
		w.check(!same || withAnother || c.Phase() == channel.Ended, "%v hears that %v has gone, which lives and has the channel", v.process, far)
	}
}

// noteRefusal lets a caller's work fail if nobody has told it or the gateway to expect a successor.
func (v *witness) noteRefusal(r request) {
	w, route := v.process.world, v.process.routes[r.Target]
	switch {
	case route == nil || !r.Instance.IsZero():
	case w.now < route.successor.Until():
		w.seen.happened[rememberedSuccessor]++
	case w.now >= route.to.unannouncedAt:
		route.refused = true
	}
}

// processOf returns nil for the zero id.
func (w *world) processOf(instance ident.ID) *process {
	if i := slices.IndexFunc(w.spawned, func(p *process) bool { return p.endpoint.Instance() == instance }); i >= 0 {
		return w.spawned[i]
	}
	return nil
}

// farEnd returns the other end of an accepted channel, and whether its present gateway could prove its death.
func (w *world) farEnd(c *endpoint.Conn) (far *process, proved bool) {
	terms := c.Terms()
	instance, proof := terms.Opener, terms.OpenerProof
	if c.Opener() {
		instance, proof = terms.Instance, terms.InstanceProof
	}
	far = w.processOf(instance)
	m := far.service.machine
	rebooted := !proof.IsZero() && far.kernel != m.kernel && far.address == m.gateway.address
	return far, proof.File == m.file.id || rebooted
}
