package endpoint

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/seamgate/seamgate/internal/channel"
)

const (
	// A node that does not answer is passed over after this long. That doubles in each
	// round, so that nodes which are only slow are not passed over for ever.
	firstPatience, maxPatience = time.Second, 16 * time.Second
	// The pause between rounds doubles too.
	minRoundPause, maxRoundPause = 2 * time.Millisecond, 250 * time.Millisecond
	// unlistedTime is how long a service that no node offers is waited for, since
	// the news of it may be on its way.
	unlistedTime = 3 * time.Second
)

// Choices returns the nodes to ask for a target that has several, the best first.
// It is called under the endpoint's lock, before each round. An error ends the channel.
type Choices func() ([]string, error)

// search is an opener's way through its choices, until a node accepts.
type search struct {
	choices Choices
	// since is when the link came up or a node was last asked. unlistedTime counts from there.
	since time.Duration
	// A round asks each of nodes in turn, over one link to the gateway.
	nodes    []string
	next     int
	via      *Attachment
	asking   bool
	askedAt  time.Duration
	patience time.Duration
	silence  bool // a node was passed over for it in this round
	pause    time.Duration
	roundAt  time.Duration
	// answers holds the latest from each of nodes.
	answers map[string]answer
}

type answer struct {
	text  string
	cause channel.Cause
	final bool
}

// Choose has a channel ask each of several nodes, in place of its target's. It
// does nothing to one that has been accepted, and must come before the lock is released.
func (c *Conn) Choose(choices Choices) {
	if !c.Opener() || c.Phase() != channel.Connecting {
		return
	}
	c.search = &search{choices: choices, patience: firstPatience, answers: make(map[string]answer)}
	// The terms must name one node even before the first round, or a snapshot could not be read.
	if terms := c.Terms(); terms.Target.AnyNode() {
		c.Redirect(c.endpoint.cfg.Node, terms.Channel)
	} else {
		c.Redirect(terms.Target.Nodes()[0], terms.Channel)
	}
}

// askNext is seekPath for a channel that is searching.
func (c *Conn) askNext() {
	s, e, now := c.search, c.endpoint, c.endpoint.now()
	if s.via != e.gateway {
		// The link failed, which says nothing of the node that was being asked.
		s.via, s.asking, s.nodes, s.next, s.roundAt = e.gateway, false, nil, 0, 0
		s.since = now
	}
	if s.via == nil {
		return
	}
	if s.asking {
		c.noteAnswer(now)
	}
	if s.next == len(s.nodes) && now >= s.roundAt && c.Phase() == channel.Connecting {
		c.beginRound(now)
	}
	switch {
	case c.Phase() == channel.Ended:
	case s.next == len(s.nodes):
		e.wakeBy(s.roundAt)
	default:
		delete(e.opened, c.Terms().Channel)
		c.Redirect(s.nodes[s.next], e.cfg.NewID())
		e.opened[c.Terms().Channel] = c
		c.neighbour = e.cfg.WantDirect != nil && s.nodes[s.next] == e.cfg.Node
		s.asking, s.askedAt = true, now
		c.bind(s.via, s.via.port.NewPath())
		c.Ask(now)
	}
}

func (c *Conn) beginRound(now time.Duration) {
	s := c.search
	nodes, err := s.choices()
	if err != nil {
		c.SetObstacle("", 0)
		c.Channel.End(channel.Refused, err.Error())
		return
	}
	s.nodes, s.next = nodes, 0
	for node := range s.answers {
		if !slices.Contains(nodes, node) {
			delete(s.answers, node)
		}
	}
	if len(nodes) == 0 {
		text := fmt.Sprintf("no node offers service %s: start it, or see `seamgate services` for the names and for nodes too old to be listed", c.Terms().Target.Service)
		c.SetObstacle(text, channel.NoService)
		c.endRound(now, now-s.since >= unlistedTime)
	}
}

func (c *Conn) noteAnswer(now time.Duration) {
	s := c.search
	text, final := c.Obstacle()
	s.answers[s.nodes[s.next]] = answer{text: text, cause: c.Cause(), final: final}
	s.asking, s.since = false, now
	s.next++

	var texts []string
	cause := channel.NoNode
	for _, node := range s.nodes {
		a, asked := s.answers[node]
		if !asked {
			a.text = "not asked yet"
		}
		texts, final, cause = append(texts, node+": "+a.text), final && a.final, commonCause(cause, a.cause)
	}
	c.SetObstacle("no node can take it ("+strings.Join(texts, "; ")+")", cause)
	if s.next == len(s.nodes) {
		c.endRound(now, final)
	}
}

// commonCause says NoNode if no node exists, and NoService if those that do all lack the service.
func commonCause(a, b channel.Cause) channel.Cause {
	switch {
	case a == b, b == channel.NoNode:
		return a
	case a == channel.NoNode:
		return b
	}
	return 0
}

func (c *Conn) endRound(now time.Duration, final bool) {
	s := c.search
	if final && !c.Persists(now) {
		text, _ := c.Obstacle()
		c.Channel.End(channel.Refused, text)
		return
	}
	if s.silence {
		s.patience, s.silence = min(2*s.patience, maxPatience), false
	}
	s.pause = min(max(2*s.pause, minRoundPause), maxRoundPause)
	s.roundAt = now + s.pause
}

// passOverIfSilent is called at each tick.
func (c *Conn) passOverIfSilent(now time.Duration) {
	switch s := c.search; {
	case s == nil:
	case c.Phase() != channel.Connecting:
		c.search = nil
	case s.asking && c.HasPath() && now-s.askedAt >= s.patience:
		s.silence = true
		c.PassOver(now, fmt.Sprintf("no answer within %v", s.patience))
	}
}
