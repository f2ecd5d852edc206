package channel

import (
	"time"

	"github.com/seamgate/seamgate/internal/ident"
)

// Choosing reports whether this is an opener that has other nodes to ask. Until
// it is accepted, a refusal then ends only the path.
func (c *Channel) Choosing() bool { return c.opener && c.terms.Choosing && c.phase == Connecting }

// Redirect sets the node for the next Open. The channel takes a new id, so that
// nothing that an earlier node did or remembers applies to it.
func (c *Channel) Redirect(node string, id ident.ID) {
	c.terms.Target.Node, c.terms.Channel, c.terms.Choosing = node, id, true
}

// PassOver gives up on the node that has been asked. It tells that node, which
// may have accepted meanwhile.
func (c *Channel) PassOver(now time.Duration, text string) {
	if c.hasPath {
		c.out.Send(EndFrame(0, Aborted, "the opener has turned to another node"))
		c.Detached(now, Broken, text)
	}
}

// Cause returns why a gateway could not make the last path.
func (c *Channel) Cause() Cause { return c.cause }

// SetObstacle sets what the channel's ending will give as the cause.
func (c *Channel) SetObstacle(text string, cause Cause) { c.obstacle, c.cause = text, cause }

// Persists reports whether the time given to Persist is still to come.
func (c *Channel) Persists(now time.Duration) bool { return now < c.persistUntil }

// declined takes an End from a node that was only asked.
func (c *Channel) declined(now time.Duration, n notice) {
	code := Broken
	if EndCode(n.code) == Refused {
		code = NoRoute
	}
	c.Detached(now, code, n.text)
}
