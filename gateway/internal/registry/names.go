package registry

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/control"
	"github.com/seamgate/seamgate/internal/ident"
)

// holder is the endpoint that a name is routed to, and the claim that it offered.
type holder struct {
	Endpoint
	epoch uint64 // zero if it has no lock
	file  ident.ID
}

func (c *Client) changeService(f *compat.Frame) {
	service, err := control.ParseService(f.Payload)
	switch {
	case err != nil:
		c.link.Close(err)
	case f.Kind == compat.Offer:
		c.offer(service)
	default:
		c.withdraw(service.Name)
	}
}

func (c *Client) offer(offer control.Service) {
	r := c.registry
	var granted bool
	var displaced *Client
	var unfinished []*Client
	r.update(func() {
		if r.clients[c.Instance()] != c {
			return
		}
		answer := r.refuseLocked(c, offer)
		if answer.Refusal == "" && offer.Exclusive {
			if unfinished = r.unfinishedLocked(c, offer.Name); len(unfinished) > 0 {
				answer = r.refusal(offer.Name, control.Taken, fmt.Sprintf("is still being finished by process %d: wait for it, or stop it", unfinished[0].pid))
			}
		}
		if granted = answer.Refusal == ""; granted {
			displaced = r.grantLocked(c, offer)
		}
		// Under the lock, so that the answer comes before the first channel.
		c.link.Send(answer.Frame(compat.Offered))
	})
	for _, earlier := range unfinished {
		earlier.ask(control.MaxRows) // its answer decides the next offer
	}
	if displaced != nil {
		displaced.link.Flush()
	}
	if !granted {
		return
	}
	if offer.Epoch == 0 {
		r.locks.ClearExpected(offer.Name) // a successor with a lock does that itself
	}
	fields := []zap.Field{zap.String("service", offer.Name), zap.Int("pid", c.pid), zap.Uint16("wire", uint16(c.version))}
	if displaced != nil {
		fields = append(fields, zap.Int("replaces_pid", displaced.pid))
	}
	c.link.Flush() // the answer does not wait for the log
	r.log.Info("service has attached", fields...)
}

// refuseLocked returns the answer to an offer, whose Refusal is empty if c may have the name.
func (r *Registry) refuseLocked(c *Client, offer control.Service) control.Service {
	name := offer.Name
	switch h, held := r.holders[name]; {
	case h.Endpoint == c:
	case slices.Contains(r.reserved, name):
		return r.refusal(name, control.Taken, r.own.Conflict())
	case held && (h.epoch == 0 || offer.Epoch == 0 || h.file != offer.File):
		return r.refusal(name, control.Taken, h.Conflict())
	case held && offer.Epoch <= h.epoch:
		return r.refusal(name, control.Stale, h.Conflict())
	case held:
	case (offer.Epoch == 0 || offer.File != r.locks.ID()) && r.locks.Claimed(name):
		return r.refusal(name, control.Taken, "is taken by another client, which is not attached at present: stop it, or choose another name")
	case len(r.holders) >= maxServices:
		return control.Service{Name: name, Refusal: fmt.Sprintf("node %s is at its limit of %d services", r.node, maxServices)}
	}
	return control.Service{Name: name}
}

func (r *Registry) refusal(name string, code control.RefusalCode, why string) control.Service {
	return control.Service{Name: name, Code: code, Refusal: fmt.Sprintf("service %s on node %s %s", name, r.node, why)}
}

// grantLocked routes a name to c. It tells the client that had it, and returns that one.
func (r *Registry) grantLocked(c *Client, offer control.Service) (displaced *Client) {
	if earlier, ok := r.holders[offer.Name].Endpoint.(*Client); ok && earlier != c {
		displaced = earlier
		earlier.link.Send(r.refusal(offer.Name, control.Stale, fmt.Sprintf("has been taken over by process %d", c.pid)).Frame(compat.Offered))
	}
	r.holders[offer.Name] = holder{Endpoint: c, epoch: offer.Epoch, file: offer.File}
	delete(r.departed, offer.Name)
	delete(r.awaited, offer.Name)
	return displaced
}

func (c *Client) withdraw(name string) {
	r := c.registry
	r.update(func() {
		h := r.holders[name]
		if h.Endpoint != c {
			return
		}
		r.releaseLocked(name)
		if h.epoch == 0 && len(c.withdrawn) < maxServices {
			c.withdrawn[name] = struct{}{}
		}
	})
}

func (r *Registry) releaseLocked(name string) {
	delete(r.holders, name)
	r.awaitLocked(name)
	r.departLocked(name)
}

func (r *Registry) departLocked(name string) {
	if _, known := r.departed[name]; known || len(r.departed) < maxServices {
		r.departed[name] = r.now()
	}
}

// unfinishedLocked returns the clients that may still run a handler for a name,
// although no lock shows it.
func (r *Registry) unfinishedLocked(asker *Client, name string) (earlier []*Client) {
	for _, c := range r.clients {
		if _, withdrawn := c.withdrawn[name]; withdrawn && c != asker {
			earlier = append(earlier, c)
		}
	}
	slices.SortFunc(earlier, func(a, b *Client) int { return slices.Compare(a.peer.Boot[:], b.peer.Boot[:]) })
	return earlier
}

// forgetFinished drops the withdrawn names that have no channel left. Only the
// client can say, since its direct links pass no gateway.
func (c *Client) forgetFinished(report *control.Report) {
	if len(report.Rows) < report.Channels {
		return
	}
	served := make(map[string]bool)
	for _, row := range report.Rows {
		if name, _, _ := strings.Cut(row.Target, "@"); !row.Opener {
			served[name] = true
		}
	}
	c.registry.mu.Lock()
	defer c.registry.mu.Unlock()
	maps.DeleteFunc(c.withdrawn, func(name string, _ struct{}) bool { return !served[name] })
}

func (r *Registry) namesLocked(e Endpoint) []string {
	var names []string
	for name, h := range r.holders {
		if h.Endpoint == e {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
