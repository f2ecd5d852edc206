package sim

import (
	"slices"
	"time"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/presence"
	"github.com/seamgate/seamgate/internal/record"
	"github.com/seamgate/seamgate/negotiate"
)

// process is an instance of a service, which also calls the others. It implements endpoint.Clock.
type process struct {
	world    *world
	service  *service
	endpoint *endpoint.Endpoint
	quota    channel.Quota
	// An old library has both of these; one that cannot use the lock file has the second.
	version1, lockless bool

	end        *end     // nil while detached
	gatewayEnd *end     // of its latest link
	wanted     ident.ID // the neighbour that it has asked to be introduced to
	direct     []*end

	kernel  ident.ID
	address string // of its gateways, unless they have had several
	files   []*lockFile
	name    name

	wakeAt, thawAt time.Duration
	tick           func()
	ended          bool
	afterClose     func()

	records  *record.Service
	running  []*handler
	heldJobs int // begun, and not released
	routes   map[ident.Target]*route
}

func (w *world) spawn(s *service, mode presence.Mode) *process {
	p := &process{
		world: w, service: s, kernel: s.machine.kernel, address: s.machine.gateway.address,
		name: name{mode: mode}, routes: make(map[ident.Target]*route),
	}
	if w.harsh {
		p.version1 = w.oneIn(6)
		p.lockless = p.version1 || w.oneIn(6)
	}
	// The small quota keeps every window at its floor.
	p.quota.LimitBytes = pick(w, 512<<10, 64<<20)
	p.endpoint = endpoint.New(endpoint.Config{
		Instance: w.newID(), Node: s.target.Node, ResumeWindow: w.resumeWindow, Incoming: p.incoming, Clock: p, NewID: w.newID,
		WantDirect: func(instance ident.ID) { p.wanted = instance },
	})
	p.records = record.NewService(p.endpoint, func() {})
	w.processes, w.spawned = append(w.processes, p), append(w.spawned, p)
	w.logf("%v starts; version 1: %v, no locks: %v", p, p.version1, p.lockless)
	return p
}

func (p *process) String() string {
	return p.service.target.String() + "/" + p.endpoint.Instance().Short()
}

func (p *process) Now() time.Duration { return p.world.now }

func (p *process) Wake(at time.Duration, tick func()) { p.wakeAt, p.tick = at, tick }

func (p *process) awake() bool { return !p.ended && p.world.now >= p.thawAt }

func (p *process) locked(do func()) {
	p.endpoint.Lock()
	defer p.endpoint.Unlock()
	do()
}

func (p *process) incoming(terms channel.Terms) (endpoint.Acceptor, *channel.Quota, error) {
	switch {
	case terms.Kind == channel.Stream && p.name.leaving != 0:
		return nil, nil, endpoint.ErrLeaving
	case terms.Kind == channel.Stream:
		return p.world.newStream(p), &p.quota, nil
	case !terms.Opener.IsZero() && (p.version1 || p.world.processOf(terms.Opener).version1):
		p.world.seen.happened[recordVersion1]++
		terms.RecordMax = 1
	}
	owner, err := p.records.Incoming(terms)
	return owner, &p.quota, err
}

func (p *process) attach() {
	g, proof := p.service.machine.gateway, p.lock()
	near, far := p.world.connect(nil, &g.budget)
	client := g.registry.Attach(far.link, negotiate.Result{Peer: negotiate.Identity{Boot: p.endpoint.Instance()}}, 0)
	far.handler, far.gone, g.ends = client, func() { client.Detach() }, append(g.ends, far)
	if old := p.gatewayEnd; old != nil {
		p.world.check(old.link.Err() != nil, "the gateway keeps two links to one client")
		old.closed = true
	}
	if g.address != p.address {
		p.address = ""
	}
	p.end, p.gatewayEnd, near.owner = near, far, p
	p.locked(func() {
		v := &witness{Port: near.link, process: p, paths: make(map[uint64]request)}
		p.endpoint.SetProof(proof)
		attachment := p.endpoint.Attach(v)
		v.Handler, near.handler = attachment, v
		near.gone = func() {
			p.end, p.name.offered, p.name.granted = nil, false, false
			p.locked(func() { attachment.Detach("the link was cut") })
		}
	})
}

// introduce makes the direct link that p has asked for.
func (p *process) introduce() {
	w := p.world
	other := w.processOf(p.wanted)
	if p.wanted = (ident.ID{}); other == p || !other.awake() {
		return
	}
	near, far := w.connect(nil, nil)
	p.attachDirect(near, other, true)
	other.attachDirect(far, p, false)
	w.seen.directLinks++
}

func (p *process) attachDirect(e *end, peer *process, asked bool) {
	p.direct, e.owner = append(p.direct, e), p
	p.locked(func() {
		attachment := p.endpoint.AttachDirect(e.link, peer.endpoint.Instance(), asked)
		e.handler = attachment
		e.gone = func() {
			p.locked(func() {
				if peer.ended {
					attachment.Lose("the neighbour died")
				} else {
					attachment.Detach("the direct link was cut")
				}
			})
		}
	})
}

// close cancels the process's own work and ends it. Its last frames may be lost.
func (p *process) close() {
	w := p.world
	p.locked(func() {
		p.records.Abandon()
		for _, s := range w.services {
			r := p.routeTo(s)
			r.caller.Close(errCancelled)
			r.sender.Close(errCancelled)
			w.flush(r)
		}
		for conn := range p.endpoint.Conns() {
			conn.End(channel.Closed, "the far end's client has closed")
		}
	})
	if p.die(); p.afterClose != nil {
		p.afterClose()
	}
}

func (p *process) die() {
	w := p.world
	w.logf("%v ends", p)
	p.ended, w.processes = true, slices.DeleteFunc(w.processes, func(other *process) bool { return other == p })
	if p.end != nil {
		p.end.die()
	}
	for _, e := range p.direct {
		e.die()
	}
	if w.oneIn(3) {
		w.after(5*time.Millisecond, p.unlock) // a lock may outlast the sockets
	} else {
		p.unlock()
	}
	w.supervise(p.service)
}
