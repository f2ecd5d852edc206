package sim

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/record"
)

const faultySteps = 250

// world is the data path: two gateways, whose links carry frames, and three processes.
type world struct {
	*cluster
	// In a harsh world processes die, and outages outlast the resume window.
	harsh        bool
	largestBytes int
	introducing  bool // neighbours get direct links

	gateways   [2]*gateway
	processes  []*process
	ends       []*end
	operations []*operation
	streams    []*stream
}

func newWorld(c *cluster) *world {
	w := &world{cluster: c}
	c.carry = func(dialler, acceptor *side) {
		dialler.end, acceptor.end = w.connect(&dialler.gateway.budget, &acceptor.gateway.budget)
		if dialler.end.closed = dialler.closed; dialler.silent {
			dialler.silence()
		}
	}
	for i, node := range []string{"a", "b"} {
		w.gateways[i] = c.start(node, c.newSite("shm", "rc", "tcp"))
	}
	return w
}

func run(t *testing.T, seed uint64, harsh bool, seen *coverage) *world {
	c := newCluster(t, seed, seen)
	if harsh {
		c.resumeWindow = 2 * time.Second
	}
	w := newWorld(c)
	w.harsh = harsh
	w.largestBytes = pick(w, 40<<10, 40<<10, 40<<10, 400<<10)
	w.introducing = pick(w, false, true)
	for i := range 3 {
		w.processes = append(w.processes, w.spawn(i%2, ident.Target{Service: fmt.Sprint("s", i), Node: w.gateways[i%2].node}))
	}
	w.mend()
	w.pass(10 * time.Millisecond)
	if w.oneIn(2) {
		w.linkGateways()
	}
	w.slowOdds = pick(w, 10, 100)
	faultOdds := pick(w, 15, 60, 1000)
	for range faultySteps {
		if w.rng.IntN(faultOdds) == 0 {
			w.fault()
		}
		w.act()
	}
	w.converge()
	w.judge()
	return w
}

func (w *world) fault() {
	switch at, roll := w.rng.IntN(2), w.rng.IntN(13); {
	case roll < 5:
		pick(w, w.ends...).sever()
	case roll < 7:
		w.gateways[at] = w.restart(w.gateways[at], w.oneIn(3))
	case roll < 8:
		w.cut(w.gateways[at])
	case roll < 9:
		w.block(pick(w, fabric.Shm, fabric.RC, ""))
	case roll < 11:
		w.misinform(w.gateways[at])
	case !w.harsh:
	case roll < 12:
		for range 12 {
			w.pass(w.resumeWindow / 8)
		}
	default:
		i := w.rng.IntN(len(w.processes))
		old := w.processes[i]
		if old.killed = true; old.end != nil {
			old.end.die()
		}
		for _, e := range old.direct {
			e.die()
		}
		w.processes[i] = w.spawn(old.home, old.target)
	}
}

func (w *world) act() {
	p := pick(w, w.processes...)
	switch roll := w.rng.IntN(100); {
	case roll < 20:
		p.locked(func() { w.request(p, pick(w, w.processes...).target) })
	case roll < 22 && len(w.operations) > 0:
		if op := pick(w, w.operations...); op.cancel != nil && !op.from.killed {
			op.from.locked(func() { op.cancel(errCancelled) })
		}
	case roll < 32:
		p.work()
	case roll < 40 && len(w.streams) > 0:
		pick(w, w.streams...).work()
	case roll < 45:
		w.pass(time.Duration(w.rng.IntN(100)) * time.Millisecond)
	case roll < 52:
		w.mend()
	default:
		for range 4 {
			pick(w, w.ends...).step()
		}
		w.runFor(time.Millisecond)
	}
}

func (w *world) request(p *process, target ident.Target) {
	switch r, roll := p.routeTo(target), w.rng.IntN(20); {
	case roll < 8:
		w.call(p, r)
	case roll < 17:
		w.send(p, r)
	case roll < 19:
		w.flush(r)
	default:
		s := w.newStream(p)
		s.conn, _ = p.endpoint.Open(channel.Terms{Target: target, Kind: channel.Stream}, &p.quota, s)
	}
}

// linkGateways has the link made that the first channel would ask for.
func (w *world) linkGateways() {
	w.gateways[0].request(w.gateways[1].node)
	w.pass(50 * time.Millisecond)
}

// mend makes the processes' links that are known to be missing. Gateways make their own.
func (w *world) mend() {
	for _, p := range w.processes {
		if p.end == nil {
			p.attach()
		}
		if w.introducing && !p.wanted.IsZero() {
			p.introduce()
		}
	}
	w.ends = slices.DeleteFunc(w.ends, func(e *end) bool { return e.dead })
}

func (w *world) pass(d time.Duration) {
	// A long wait is skipped, as if the whole machine had been paused.
	skipped := max(d-time.Second, 0)
	w.now += skipped
	w.runFor(d - skipped)
	for _, p := range w.processes {
		if tick := p.tick; tick != nil && p.wakeAt <= w.now {
			p.tick = nil
			tick()
		}
	}
	for _, g := range w.gateways {
		g.relay.Retry()
	}
}

// quiesce runs everything until nothing moves without time passing.
func (w *world) quiesce() {
	for rounds, moved := 0, true; moved; rounds++ {
		w.check(rounds < 100_000, "messages go round for ever")
		w.mend()
		moved = false
		for _, e := range w.ends {
			moved = e.step() || moved
		}
		for _, p := range w.processes {
			moved = p.work() || moved
		}
		for _, s := range w.streams {
			moved = s.work() || moved
		}
	}
}

// converge heals everything, and requires that all work then ends.
func (w *world) converge() {
	w.heal()
	for deadline := w.now + 30*time.Second; ; w.pass(50 * time.Millisecond) {
		w.quiesce()
		for _, p := range w.processes {
			for _, other := range w.processes {
				if r := p.routeTo(other.target); len(r.taken) > 0 {
					p.locked(func() { w.flush(r) })
				}
			}
		}
		waiting := slices.IndexFunc(w.operations, func(op *operation) bool { return !op.done && !op.from.killed })
		open := slices.IndexFunc(w.streams, func(s *stream) bool { return !s.over && s.conn != nil && !s.process.killed })
		if waiting < 0 && open < 0 {
			return
		}
		w.check(w.now < deadline, "after the faults, operation %d or stream %d waits for ever", waiting, open)
	}
}

// judge lets stragglers arrive and idle channels close, and checks what is left.
func (w *world) judge() {
	for range 8 {
		w.quiesce()
		w.pass(time.Minute)
	}
	w.quiesce()
	for _, op := range w.operations {
		w.check(op.runs == 0 || !errors.Is(op.err, record.ErrNotDelivered), "operation %d ran, but was said to be %v", op.number, op.err)
		w.seen.note(op)
	}
	for _, p := range w.processes {
		w.check(p.quota.UsedBytes() == 0, "%s still holds %d bytes for channels", p.target, p.quota.UsedBytes())
	}
	w.await(func() string {
		w.quiesce()
		return w.unsettled()
	})
	for _, g := range w.gateways {
		w.check(g.relay.Stats().Paths == 0 && g.budget.UsedBytes() == 0, "gateway %s still holds %+v", g.node, g.relay.Stats())
		w.seen.count(g)
	}
}
