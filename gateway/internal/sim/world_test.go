package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/gateway/internal/registry"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/presence"
)

const faultySteps = 250

// rules say what may happen in a world, beside the faults of links and gateways.
type rules struct {
	// Services are replaced in good order, processes freeze, and run directories are wiped.
	replacing bool
	// Processes die, nodes reboot, outages outlast the resume window, and some libraries are old.
	harsh bool
}

// world is the data path: two gateways, whose links carry frames, and three services.
type world struct {
	*cluster
	rules
	largestBytes int
	introducing  bool // neighbours get direct links

	machines           []*machine
	services           []*service
	spawned, processes []*process // all that ever ran, and those that still do
	ends               []*end
	operations         []*operation
	cancels            []cancel
	streams            []*stream
}

func newWorld(c *cluster, r rules, services int) *world {
	w := &world{cluster: c, rules: r}
	c.carry = func(dialler, acceptor *side) {
		dialler.end, acceptor.end = w.connect(&dialler.gateway.budget, &acceptor.gateway.budget)
		if dialler.end.closed = dialler.closed; dialler.silent {
			dialler.silence()
		}
	}
	c.house = func(g *gateway) {
		m := w.machines[slices.IndexFunc(w.machines, func(m *machine) bool { return m.node == g.node })]
		m.gateway = g
		g.registry.UseLocks(m.file, registry.NewHost(g.address, m.kernel))
	}
	for _, node := range []string{"a", "b"} {
		w.machines = append(w.machines, &machine{node: node, kernel: w.newID(), file: w.newLockFile()})
		c.start(node, c.newSite("shm", "rc", "tcp"))
	}
	for i := range services {
		m := w.machines[i%2]
		s := &service{target: ident.Target{Service: fmt.Sprint("s", i), Node: m.node}, machine: m, unannouncedAt: never}
		w.services = append(w.services, s)
		w.spawn(s, presence.Plain)
	}
	w.quiesce()
	w.pass(10 * time.Millisecond)
	return w
}

func run(t *testing.T, seed uint64, r rules, seen *coverage) *world {
	c := newCluster(t, seed, seen)
	if r.harsh {
		c.resumeWindow = pick(c, 2*time.Second, 8*time.Second)
	}
	w := newWorld(c, r, 3)
	w.largestBytes = pick(w, 40<<10, 40<<10, 40<<10, 400<<10)
	w.introducing = pick(w, false, true)
	if w.oneIn(2) {
		w.linkGateways()
	}
	w.slowOdds = pick(w, 10, 100)
	faultOdds, serviceFaultOdds := pick(w, 15, 60, 1000), pick(w, 15, 40)
	for range faultySteps {
		if w.oneIn(faultOdds) {
			w.fault()
		}
		if w.replacing && w.oneIn(serviceFaultOdds) && len(w.processes) > 0 {
			w.serviceFault()
		}
		w.act()
	}
	w.converge()
	w.judge()
	return w
}

func (w *world) fault() {
	switch g, roll := pick(w, w.machines...).gateway, w.intN(12); {
	case roll < 5 && len(w.ends) > 0:
		pick(w, w.ends...).sever()
	case roll < 7:
		w.restart(g, w.oneIn(3))
	case roll < 8:
		w.cut(g)
	case roll < 9:
		w.block(pick(w, fabric.Shm, fabric.RC, ""))
	case roll < 11:
		w.misinform(g)
	case w.harsh:
		for range 12 {
			w.pass(w.resumeWindow / 8)
		}
	}
}

func (w *world) act() {
	switch roll := w.intN(100); {
	case roll < 36:
		if len(w.processes) > 0 {
			w.actIn(pick(w, w.processes...))
		}
	case roll < 38 && len(w.cancels) > 0:
		if c := pick(w, w.cancels...); c.by.awake() {
			c.by.locked(func() { c.run(errCancelled) })
		}
	case roll < 44 && len(w.streams) > 0:
		pick(w, w.streams...).work()
	case roll < 49:
		w.pass(w.upTo(100 * time.Millisecond))
	case roll < 56:
		w.mend()
	default:
		for range min(len(w.ends), 6) {
			pick(w, w.ends...).step()
		}
		w.runFor(time.Millisecond)
	}
}

func (w *world) actIn(p *process) {
	switch roll := w.intN(9); {
	case !p.awake():
	case roll < 5:
		p.locked(func() { w.request(p.routeTo(pick(w, w.services...))) })
	case roll < 8:
		p.work()
	}
	p.keepName()
}

func (w *world) request(r *route) {
	switch p, roll := r.from, w.intN(20); {
	case roll < 8:
		w.call(r, w.content())
	case roll < 16:
		for range pick(w, 1, 1, 1, 3) {
			w.send(r, w.content())
		}
	case roll < 19:
		w.flush(r)
	default:
		s := w.newStream(p)
		s.conn, _ = p.endpoint.Open(channel.Terms{Target: r.to.target, Kind: channel.Stream}, &p.quota, s)
	}
}

// linkGateways has the link made that the first channel would ask for.
func (w *world) linkGateways() {
	w.machines[0].gateway.request(w.machines[1].node)
	w.pass(50 * time.Millisecond)
}

// mend makes the processes' links that are known to be missing. Gateways make their own.
func (w *world) mend() {
	for _, p := range w.processes {
		if p.awake() && p.end == nil {
			p.attach()
		}
		if p.awake() && w.introducing && !p.wanted.IsZero() {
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
		if tick := p.tick; tick != nil && p.awake() && p.wakeAt <= w.now {
			p.tick = nil
			tick()
		}
	}
	for _, m := range w.machines {
		m.gateway.relay.Retry()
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
		for _, p := range slices.Clone(w.processes) {
			moved = p.work() || moved
			moved = p.keepName() || moved
		}
		for _, s := range w.streams {
			moved = s.work() || moved
		}
	}
}
