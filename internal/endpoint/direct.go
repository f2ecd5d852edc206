package endpoint

import (
	"iter"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/link"
)

// AttachDirect adds a link to another endpoint instance on the same node. If
// this end asked for it, the channels that it has opened to that instance move
// over. Channels are only ever resumed there: the gateway has the say on opens.
func (e *Endpoint) AttachDirect(port link.Port, peer ident.ID, asked bool) *Attachment {
	a := e.newAttachment(port)
	a.peer = peer
	if asked {
		e.direct[peer] = a
		e.touchAll()
	}
	return a
}

// Peer returns the instance at the far end of a direct link.
func (a *Attachment) Peer() ident.ID { return a.peer }

// Paths returns how many channels use the link.
func (a *Attachment) Paths() int { return len(a.paths) }

// Lose is Detach for a direct link whose peer has died. The channels that flowed
// on it end at once, where behind a gateway they would wait for a resume.
func (a *Attachment) Lose(text string) {
	for c := range a.conns() {
		if c.Phase() == channel.Flowing {
			c.End(channel.Aborted, text)
		}
	}
	a.Detach(text)
}

// conns yields the link's channels in the endpoint's order, which unlike a
// map's is the same in every run of a seed.
func (a *Attachment) conns() iter.Seq[*Conn] {
	return func(yield func(*Conn) bool) {
		for c := range a.endpoint.Conns() {
			if c.via == a && !yield(c) {
				return
			}
		}
	}
}

// Direct reports whether the channel's path bypasses the gateway.
func (c *Conn) Direct() bool { return c.via != nil && !c.via.peer.IsZero() }

// HasDirectLink reports whether a link to the far instance is up, which shows that it lives.
func (c *Conn) HasDirectLink() bool { return c.endpoint.direct[c.Instance()] != nil }

// wayOut returns the link for the channel's next path, or nil.
func (c *Conn) wayOut() *Attachment {
	if a := c.endpoint.direct[c.Instance()]; a != nil {
		return a
	}
	return c.endpoint.gateway
}

// shortCut moves a channel to a direct link, or asks for one.
func (c *Conn) shortCut() {
	e := c.endpoint
	if !c.neighbour || c.Phase() != channel.Flowing || c.Direct() {
		return
	}
	if e.direct[c.Instance()] != nil {
		c.Detach(e.now(), "the channel has moved to a direct link")
	} else if c.askDirect {
		c.askDirect = false
		e.cfg.WantDirect(c.Instance())
	}
}
