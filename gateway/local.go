package gateway

import (
	"errors"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/gateway/internal/relay"
	"github.com/seamgate/seamgate/internal/control"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/link"
	"github.com/seamgate/seamgate/negotiate"
)

// local is an endpoint on this node: an attached client, or the forwarder. A
// client's implements link.Handler.
type local struct {
	gateway  *Gateway
	instance ident.ID
	port     *relay.Port

	// Of a client.
	link     *link.Link
	pid      int
	release  string
	wire     negotiate.Range // what it offered
	version  compat.Version
	inquirer inquirer
}

// serveClient relays for an attached client until its link ends. There is no
// heartbeat: shm reports a death, and a stopped service should keep its place.
func (g *Gateway) serveClient(raw rawLink, result negotiate.Result, pid int) {
	e := &local{
		gateway: g, instance: result.Peer.Boot, link: link.New(raw.Link, result.Codec, false, &g.queues),
		pid: pid, release: result.Peer.Release, wire: result.Peer.Wire, version: result.Version,
	}
	e.port = g.relay.Add(e.link, "")
	g.update(func() {
		old := g.services.byInstance[e.instance]
		if old != nil && old.link == nil {
			e.link.Close(errors.New("the client claims the forwarder's identity"))
			return
		}
		if old != nil {
			old.link.Close(errors.New("the client has attached again"))
			g.services.remove(old)
		}
		g.services.byInstance[e.instance] = e
	})
	cause := g.runLink(e.link, e)
	raw.lease.end()
	var names []string
	g.update(func() {
		names = g.services.namesOf(e)
		g.services.remove(e)
	})
	if len(names) > 0 && !errors.Is(cause, errStopping) {
		g.log.Info("services have detached", zap.Strings("services", names), zap.Error(cause))
	}
	e.port.Close("the far endpoint has detached from node " + g.cfg.Name)
}

func (e *local) Frame(f *compat.Frame) {
	switch {
	case f.Path != 0:
		e.port.Frame(f)
	case f.Kind == compat.Offer || f.Kind == compat.Withdraw:
		e.changeService(f)
	case f.Kind == compat.Report:
		e.inquirer.take(f)
	case f.Kind == compat.Introduce:
		if i, err := control.ParseIntroduction(f.Payload); err == nil {
			e.gateway.introduce(e, i.Peer)
		}
	}
}

func (e *local) Repay()    { e.port.Repay() }
func (e *local) EndBatch() { e.port.EndBatch() }

func (e *local) changeService(f *compat.Frame) {
	name, _, err := control.ParseService(f.Payload)
	if err != nil {
		e.link.Close(err)
		return
	}
	g := e.gateway
	g.update(func() {
		switch {
		case g.services.byInstance[e.instance] != e:
		case f.Kind == compat.Withdraw:
			g.services.withdraw(e, name)
		default:
			refusal := g.services.offer(e, name, g.cfg.Name)
			e.link.Send(control.ServiceFrame(compat.Offered, name, refusal))
			if refusal == "" {
				g.log.Info("service has attached", zap.String("service", name), zap.Int("pid", e.pid), zap.Uint16("wire", uint16(e.version)))
			}
		}
	})
}
