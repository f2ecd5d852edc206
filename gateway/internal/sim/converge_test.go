package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/seamgate/seamgate/internal/record"
)

const (
	// newWorkTime covers a tick and the pauses between tries. It is well below a
	// gateway's grace and any resume window, which are what new work must not wait for.
	newWorkTime = time.Second
	// goneTime covers an acceptor's pause between inquiries too.
	goneTime = 2 * time.Second
)

// converge heals everything, and requires that all work then ends.
func (w *world) converge() {
	w.heal()
	for _, p := range w.processes {
		p.thawAt = 0
	}
	if w.replacing {
		w.until(w.unreachable)
		w.tryNewWork()
		w.promptly(goneTime, w.waitsForTheDead)
	}
	w.until(w.unfinished)
}

// until runs the world until there is no problem. That may take a resume window
// for an instance to leave, and another for those who wait on it.
func (w *world) until(problem func() string) {
	for start := w.now; ; w.pass(min(max((w.now-start)/8, 50*time.Millisecond), 250*time.Millisecond)) {
		w.quiesce()
		text := problem()
		if text == "" {
			return
		}
		w.check(w.now-start < settleTime+2*w.resumeWindow, "long after the faults, %s", text)
	}
}

// promptly is until with a limit, which runs only while every service can be reached.
func (w *world) promptly(limit time.Duration, problem func() string) {
	since := w.now
	w.until(func() string {
		if w.unreachable() != "" {
			since = w.now
		}
		text := problem()
		w.check(text == "" || w.now-since <= limit, "every service could be reached for %v, but %s", w.now-since, text)
		return text
	})
}

func (w *world) unreachable() string {
	for _, s := range w.services {
		if !slices.ContainsFunc(w.heirs(s), func(p *process) bool { return p.name.granted }) {
			return fmt.Sprintf("nobody serves %v", s.target)
		}
	}
	for i, m := range w.machines {
		g, other := m.gateway, w.machines[1-i].gateway
		broken := g.findSide(func(s *side) bool { return s.link != 0 && (s.end.severed || s.far.gateway != other || s.far.link == 0) })
		if g.request(other.node).To == nil || broken != nil {
			return fmt.Sprintf("%v has no sound link to %v", g, other)
		}
	}
	return ""
}

// tryNewWork requires that work which has not left waits for no instance that has gone.
func (w *world) tryNewWork() {
	first := len(w.operations)
	for _, p := range w.processes {
		for _, s := range w.services {
			p.locked(func() {
				r := p.routeTo(s)
				if w.call(r, nil); r.sender.InFlight() == 0 && !r.sender.Unflushed() {
					w.send(r, nil)
					w.flush(r)
				}
			})
		}
	}
	w.promptly(newWorkTime, func() string { return waiting(w.operations[first:]) })
}

func (w *world) waitsForTheDead() string {
	for _, p := range w.processes {
		for c := range p.endpoint.Conns() {
			if !c.Accepted() {
				continue
			}
			if far, proved := w.farEnd(c); far.ended && proved {
				return fmt.Sprintf("%v keeps a channel with %v, whose death can be proved", p, far)
			}
		}
	}
	return ""
}

func waiting(operations []*operation) string {
	for _, op := range operations {
		if !op.done && !op.route.from.ended {
			return fmt.Sprintf("%v still waits", op)
		}
	}
	return ""
}

func (w *world) unfinished() (problem string) {
	for _, p := range w.processes {
		for _, s := range w.services {
			if r := p.routeTo(s); len(r.unflushed) > 0 && r.flushes == 0 {
				p.locked(func() { w.flush(r) })
			}
			if p.routeTo(s).flushes > 0 {
				problem = fmt.Sprintf("a flush of %v to %v still waits", p, s.target)
			}
		}
		if p.name.leaving != 0 {
			problem = fmt.Sprintf("%v is still leaving", p)
		}
	}
	if slices.ContainsFunc(w.streams, func(s *stream) bool { return !s.over && s.conn != nil && !s.process.ended }) {
		problem = "a stream is still open"
	}
	if text := waiting(w.operations); text != "" {
		return text
	}
	return problem
}

// judge lets stragglers arrive and idle channels close, and checks what is left.
func (w *world) judge() {
	for range 8 {
		w.quiesce()
		w.pass(time.Minute)
	}
	w.quiesce()
	for _, op := range w.operations {
		w.check(op.ranAt == nil || !errors.Is(op.err, record.ErrNotDelivered), "%v ran, but was said to be %v", op, op.err)
		w.seen.note(op)
	}
	for _, p := range w.processes {
		w.check(p.quota.UsedBytes() == 0 && p.heldJobs == 0, "%v still holds %d bytes for channels, and %d jobs", p, p.quota.UsedBytes(), p.heldJobs)
		for _, r := range p.routes {
			w.check(r.caller.Idle() && r.sender.Idle(), "%v still has work for %v", p, r.to.target)
		}
	}
	w.await(func() string {
		w.quiesce()
		return w.unsettled()
	})
	for _, m := range w.machines {
		g := m.gateway
		w.check(g.relay.Stats().Paths == 0 && g.budget.UsedBytes() == 0, "gateway %s still holds %+v", g.node, g.relay.Stats())
		w.seen.count(g)
	}
}
