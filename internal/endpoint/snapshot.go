package endpoint

import (
	"errors"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
)

// missedPath is a path that brought a frame while the endpoint was frozen.
type missedPath struct {
	via  *Attachment
	path uint64
}

// Freeze stops the endpoint's clock and has it ignore every frame, so that a
// snapshot stays true. Owners must leave their channels alone until Thaw.
func (e *Endpoint) Freeze() {
	e.Settle()
	e.missed = make(map[missedPath]struct{})
}

func (e *Endpoint) frozen() bool { return e.missed != nil }

func (a *Attachment) miss(f *compat.Frame) {
	key := missedPath{a, f.Path}
	switch {
	case a.paths[f.Path] != nil, f.Kind == compat.Open, f.Kind == compat.Resume:
		a.endpoint.missed[key] = struct{}{}
	case f.Kind == compat.Detach, f.Kind == compat.End:
		delete(a.endpoint.missed, key)
	}
}

// Thaw undoes Freeze. Each path that has a gap is ended, and its channel resumes.
func (e *Endpoint) Thaw() {
	const text = "the gateway paused for a takeover that did not happen"
	now := e.now()
	for m := range e.missed {
		if c := m.via.paths[m.path]; c != nil {
			c.Detach(now, text)
		} else {
			m.via.Send(channel.DetachFrame(m.path, channel.Broken, text))
		}
	}
	e.missed, e.wakeAt, e.walkAt = nil, 0, 0
	e.giveTurns(now)
	for c := range e.Conns() {
		c.change()
	}
	e.wakeBy(now + e.tickInterval())
}

// Restore adds a channel from another process to a frozen endpoint that has the
// same Instance as the one it comes from.
func (e *Endpoint) Restore(state *channel.State, quota *channel.Quota, owner Owner) (*Conn, error) {
	id := state.Terms.Channel
	if !state.Opener && e.accepted[id] != nil {
		return nil, errors.New("a channel is listed twice")
	}
	c := &Conn{endpoint: e, owner: owner}
	var err error
	if c.Channel, err = channel.Restore(state, e.now(), quota, (*pathOutput)(c)); err != nil {
		return nil, err
	}
	if !state.Ended {
		c.Time(e.now)
		e.list(c)
	}
	return c, nil
}

// Discard undoes Restore, before Thaw. The channel is not remembered, and its owner is not told.
func (c *Conn) Discard() {
	e := c.endpoint
	c.Channel.End(channel.Aborted, "") // it has no path to say so on
	c.Release()
	if c.Listed() {
		e.conns.Remove(c)
		delete(e.indexOf(c), c.Terms().Channel)
	}
}

// Graves calls visit for each ended channel that is remembered, oldest first.
func (e *Endpoint) Graves(visit func(ident.ID, channel.EndCode)) {
	g := &e.graves
	for i := range g.order {
		id := g.order[(g.oldest+i)%len(g.order)]
		visit(id, g.codes[id])
	}
}

// Bury restores one of Graves.
func (e *Endpoint) Bury(id ident.ID, code channel.EndCode) { e.graves.bury(id, code) }
