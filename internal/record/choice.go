package record

import (
	"time"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint"
)

// reviewTime separates a busy Caller's looks for a node that it would rather have.
// It hears of most such nodes sooner, but not of one that is too old to be listed.
const reviewTime = 2 * time.Second

// choice is a lane's part in a target with several nodes.
type choice struct {
	nodes    endpoint.Choices // nil for a target with one
	reviewAt time.Duration
}

// Choose has each new channel ask several nodes; nil is for a target with one.
func (l *lane) Choose(nodes endpoint.Choices) { l.choice.nodes = nodes }

// Node returns the node that new work goes to, or nothing if that needs a new channel.
func (l *lane) Node() string {
	if l.current == nil || l.current.conn.Phase() == channel.Ended {
		return ""
	}
	return l.current.node
}

// Load returns how many calls wait or are in flight on their way to Node.
func (c *Caller) Load() int {
	calls := c.writer.quick.Len() + c.writer.bulk.Len()
	if c.current != nil && c.current.ledger != nil {
		calls += len(c.ledger.pending)
	}
	return calls
}

// MoveOn has the calls that have not left choose a node again.
func (c *Caller) MoveOn() {
	if c.Node() != "" {
		c.moveOn()
	}
}

// MoveOn has further messages choose a node again, once those in flight have been handled.
func (s *Sender) MoveOn() {
	if s.Node() != "" && !s.ledger.moving {
		s.ledger.moving = true
		s.writer.write(s.current.conn, header{typ: typeSync}, nil)
		s.current.conn.Recheck()
	}
}

// Continue says that the next channel takes over work from one that is open, so
// a drain of this node lets it through.
func (c *Caller) Continue() { c.continues = true }

// reviewIfDue opens a candidate unless the lane is with its first choice. Calls
// go on meanwhile, so a node that does not answer costs them nothing.
func (l *lane) reviewIfDue(now time.Duration) {
	g := l.current
	if l.choice.nodes == nil || l.writer.ordered || l.candidate != nil || g.conn.Phase() != channel.Flowing || now < l.choice.reviewAt {
		return
	}
	l.choice.reviewAt = now + reviewTime
	if nodes, _ := l.choice.nodes(); len(nodes) == 0 || nodes[0] == g.node {
		return
	}
	if l.candidate, _ = l.open(); l.candidate != nil { // with no memory for it, the next time
		l.candidate.review = true
	}
}
