package keeper

import (
	"errors"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/internal/list"
)

// flushDelay is how long a release may wait for company, and a full socket for the next try.
const flushDelay = 20 * time.Millisecond

// Item is a descriptor that the keeper should hold. Its owner embeds it.
type Item struct {
	list.Node[*Item]
	name string
	fd   int
	// connection marks one that Status counts.
	connection bool
	// round is the one in which it was last sent.
	round uint64
}

// Client keeps a keeper, whenever there is one, supplied with a gateway's descriptors.
// Hold, Release and Flush never wait, and its lock comes after any other.
type Client struct {
	cfg Config

	mu sync.Mutex
	// items is in the order of Hold. Those from unsent on have not been sent in this round.
	items  list.List[*Item]
	unsent *Item
	// releases has at most one name for each item that was sent.
	releases []string
	flusher  *time.Timer
	flushing bool

	wire *wire // nil while there is no keeper
	// A round gives the keeper every item, and has it drop all else. confirmed is the last that it has finished.
	round, confirmed   uint64
	beginDue, pruneDue bool
	// withheld has rounds give nothing.
	withheld bool
	// sentConnections counts those of this round.
	sentConnections int
	problem         error
	// met is set once a keeper may have had a copy of anything.
	met bool

	attachment
}

// Hold adds a descriptor, which must stay open until Release. The keeper has it
// after the next Flush, unless it has stopped reading.
func (c *Client) Hold(item *Item, name string, fd int, connection bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	*item = Item{name: name, fd: fd, connection: connection}
	c.items.PushBack(item)
	if c.unsent == nil {
		c.unsent = item
	}
}

// Release has the keeper close its copy soon. It reports whether one may exist, so
// that a close alone would not end the socket.
func (c *Client) Release(item *Item) (copied bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !item.Listed() {
		return false
	}
	if c.unsent == item {
		c.unsent = item.Next()
	}
	c.items.Remove(item)
	if c.wire != nil && item.round == c.round {
		c.releases = append(c.releases, item.name)
		if item.connection {
			c.sentConnections--
		}
		c.flushSoonLocked()
	}
	return c.met
}

// Flush sends what the keeper has not been told.
func (c *Client) Flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flushLocked()
}

func (c *Client) flushSoonLocked() {
	if !c.flushing {
		c.flushing = true
		c.flusher.Reset(flushDelay)
	}
}

func (c *Client) flushLate() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flushing = false
	c.flushLocked()
}

func (c *Client) beginRoundLocked() {
	c.round++
	c.beginDue, c.pruneDue, c.unsent, c.releases, c.sentConnections = true, true, c.items.Front(), nil, 0
	c.flushLocked()
}

func (c *Client) flushLocked() {
	if c.wire == nil {
		return
	}
	var err error
	if c.beginDue {
		err = c.wire.send(&message{kind: kindBegin, window: c.cfg.ResumeWindow}, unix.MSG_DONTWAIT)
		c.beginDue = err != nil
	}
	for err == nil && (c.unsent != nil && !c.withheld || len(c.releases) > 0) {
		err = c.sendChangeLocked()
	}
	if err == nil && c.pruneDue {
		err = c.wire.send(&message{kind: kindPrune, round: c.round}, unix.MSG_DONTWAIT)
		c.pruneDue = err != nil
	}
	switch {
	case err == nil:
	case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.ETOOMANYREFS), errors.Is(err, unix.ENOBUFS), errors.Is(err, unix.ENOMEM):
		c.flushSoonLocked()
	default:
		c.wire.interrupt()
	}
}

// sendChangeLocked sends releases first, since a listener's name can be used again.
func (c *Client) sendChangeLocked() error {
	m := message{kind: kindChange}
	for len(m.releases) < len(c.releases) && !m.full() {
		m.release(c.releases[len(m.releases)])
	}
	next := c.unsent
	for ; next != nil && !c.withheld && !m.full(); next = next.Next() {
		m.hold(next.name, next.fd)
	}
	if err := c.wire.send(&m, unix.MSG_DONTWAIT); err != nil {
		return err
	}
	c.releases = c.releases[len(m.releases):]
	for ; c.unsent != next; c.unsent = c.unsent.Next() {
		if c.unsent.round = c.round; c.unsent.connection {
			c.sentConnections++
		}
	}
	return nil
}

// Status says how far a keeper protects the gateway.
type Status struct {
	// Attached is set once the keeper holds everything.
	Attached bool
	// Connections counts those that it has been given.
	Connections int
	// Problem says why a keeper that is there does not hold everything.
	Problem error
}

var errBehind = errors.New("the keeper has not taken all that it was offered: see whether it is stopped")

// Status returns the present state.
func (c *Client) Status() Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := Status{Problem: c.problem}
	if c.wire == nil || c.withheld {
		return s
	}
	s.Connections = c.sentConnections
	c.flushLocked()
	settled := c.confirmed == c.round
	if s.Problem == nil && (c.unsent != nil && settled || !settled && time.Since(c.attachedAt) > answerTime) {
		s.Problem = errBehind
	}
	s.Attached = settled && s.Problem == nil
	return s
}
