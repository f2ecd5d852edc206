package sim

import (
	"slices"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/control"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/link"
	"github.com/seamgate/seamgate/internal/record"
	"github.com/seamgate/seamgate/negotiate"
)

// process is a service that also calls the others. It implements endpoint.Clock.
type process struct {
	world      *world
	home       int // its gateway
	target     ident.Target
	endpoint   *endpoint.Endpoint
	quota      channel.Quota
	end        *end // nil while detached
	gatewayEnd *end // of its latest link
	killed     bool
	wanted     ident.ID // the neighbour that it has asked to be introduced to
	direct     []*end

	wakeAt time.Duration
	tick   func()

	service *record.Service
	running []*record.Job
	routes  map[ident.Target]*route
}

type route struct {
	caller *record.Caller
	sender *record.Sender
	// taken holds the messages that no Flush has accounted for.
	taken    []*operation
	lastRun  int // the number of the latest message handled
	flushing bool
}

func (w *world) spawn(home int, target ident.Target) *process {
	p := &process{world: w, home: home, target: target, routes: make(map[ident.Target]*route)}
	// The small quota keeps every window at its floor.
	p.quota.LimitBytes = pick(w, 512<<10, 64<<20)
	p.endpoint = endpoint.New(endpoint.Config{
		Instance: w.newID(), Node: target.Node, ResumeWindow: w.resumeWindow, Incoming: p.incoming, Clock: p, NewID: w.newID,
		WantDirect: func(instance ident.ID) { p.wanted = instance },
	})
	p.service = record.NewService(p.endpoint, func() {})
	return p
}

func (p *process) Now() time.Duration { return p.world.now }

func (p *process) Wake(at time.Duration, tick func()) { p.wakeAt, p.tick = at, tick }

func (p *process) locked(do func()) {
	p.endpoint.Lock()
	defer p.endpoint.Unlock()
	do()
}

func (p *process) incoming(terms channel.Terms) (endpoint.Acceptor, *channel.Quota, error) {
	if terms.Kind == channel.Stream {
		return p.world.newStream(p), &p.quota, nil
	}
	owner, err := p.service.Incoming(terms)
	return owner, &p.quota, err
}

func (p *process) attach() {
	g := p.world.gateways[p.home]
	near, far := p.world.connect(nil, &g.budget)
	client := g.registry.Attach(far.link, negotiate.Result{Peer: negotiate.Identity{Boot: p.endpoint.Instance()}}, 0)
	far.handler, far.gone, g.ends = client, func() { client.Detach() }, append(g.ends, far)
	if old := p.gatewayEnd; old != nil {
		p.world.check(old.link.Err() != nil, "the gateway keeps two links to one client")
		old.closed = true
	}
	p.end, p.gatewayEnd = near, far
	p.offer()
	p.locked(func() {
		attachment := p.endpoint.Attach(near.link)
		near.handler = clientHandler{Handler: attachment, process: p}
		near.gone = func() {
			p.end = nil
			p.locked(func() { attachment.Detach("the link was cut") })
		}
	})
}

func (p *process) offer() { p.end.link.Send(control.ServiceFrame(compat.Offer, p.target.Service, "")) }

// clientHandler takes the frames that the client library keeps from its endpoint.
type clientHandler struct {
	link.Handler
	process *process
}

func (h clientHandler) Frame(f *compat.Frame) {
	if f.Kind != compat.Offered {
		h.Handler.Frame(f)
		return
	}
	answer, err := control.ParseService(f.Payload)
	h.process.world.check(err == nil, "the answer to an offer: %v", err)
	if answer.Refusal != "" {
		h.process.offer() // the gateway has yet to notice that the last holder died
	}
}

// introduce makes the direct link that p has asked for.
func (p *process) introduce() {
	w := p.world
	i := slices.IndexFunc(w.processes, func(other *process) bool { return other.endpoint.Instance() == p.wanted })
	if p.wanted = (ident.ID{}); i < 0 || w.processes[i] == p {
		return
	}
	near, far := w.connect(nil, nil)
	p.attachDirect(near, w.processes[i], true)
	w.processes[i].attachDirect(far, p, false)
	w.seen.directLinks++
}

func (p *process) attachDirect(e *end, peer *process, asked bool) {
	p.direct = append(p.direct, e)
	p.locked(func() {
		attachment := p.endpoint.AttachDirect(e.link, peer.endpoint.Instance(), asked)
		e.handler = attachment
		e.gone = func() {
			p.locked(func() {
				if peer.killed {
					attachment.Lose("the neighbour died")
				} else {
					attachment.Detach("the direct link was cut")
				}
			})
		}
	})
}

func (p *process) routeTo(target ident.Target) *route {
	if p.routes[target] == nil {
		p.routes[target] = &route{caller: record.NewCaller(p.endpoint, target, &p.quota), sender: record.NewSender(p.endpoint, target, &p.quota)}
	}
	return p.routes[target]
}

// work starts or finishes a handler, and reports whether there was one.
func (p *process) work() (worked bool) {
	p.locked(func() {
		if len(p.running) == 0 || p.world.rng.IntN(2) == 0 {
			if job := p.service.Next(); job != nil {
				for m := job; m != nil; m = m.More {
					p.world.ran(m.Body)
				}
				p.running, worked = append(p.running, job), true
				return
			}
		}
		if last := len(p.running) - 1; last >= 0 {
			i := p.world.rng.IntN(last + 1)
			job := p.running[i]
			p.running[i], p.running, worked = p.running[last], p.running[:last], true
			p.service.Finish(job, p.world.operationOf(job.Body).reply, nil)
		}
	})
	return worked
}
