package v2

import (
	"errors"
	"fmt"
	"sync/atomic"
)

// count is a number of messages since the link began. It wraps, and is narrow
// so that every busy link exercises that.
type count uint16

// credit is one end's account. A limit is the count of messages that an end may
// have sent; an end's own is what it has reposted, plus its window.
type credit struct {
	window, peerWindow count

	// The send side's own. Reposted brings the first two up to date.
	limit      count // what this end can grant
	sendLimit  count // what the peer has granted
	sent       count
	advertised count // the limit in the last message sent

	// published is sent and advertised for the receive side. It is stored before
	// the message is committed, so the peer never knows more than it says.
	published atomic.Uint32

	// The receive side's own.
	received  count
	peerLimit count // the limit in the last message received
}

// start begins the account as if each end had sent that many messages.
func (c *credit) start(window, peerWindow, messages count) {
	c.window, c.peerWindow = window, peerWindow
	c.sent, c.received, c.peerLimit = messages, messages, messages+peerWindow
	c.reposted()
	c.publish()
}

// maySend keeps the last credit for a message that raises the peer's limit.
// Otherwise both ends could spend all they have, with no way to grant more.
func (c *credit) maySend() bool {
	left := c.sendLimit - c.sent
	return left > 1 || left == 1 && c.limit != c.advertised
}

// owesGrant waits for half a window, at least two messages, so that grants do
// not answer each other for ever.
func (c *credit) owesGrant() bool {
	return c.limit-c.advertised >= c.window/2 && c.maySend()
}

// send counts a message and returns the limit that it must carry.
func (c *credit) send() count {
	c.sent++
	c.publish()
	return c.advertised
}

func (c *credit) publish() {
	c.advertised = c.limit
	c.published.Store(uint32(c.sent)<<16 | uint32(c.advertised))
}

// receive counts a message that carries limit.
func (c *credit) receive(limit count, grantOnly bool) error {
	published := c.published.Load()
	sent, advertised := count(published>>16), count(published)
	left, raise := advertised-c.received, limit-c.peerLimit
	switch {
	case left == 0:
		return fmt.Errorf("wire 2: the peer overspent its window of %d messages", c.window)
	case raise > sent+c.peerWindow-c.peerLimit:
		return fmt.Errorf("wire 2: the peer moved its limit from %d to %d, which is down, or beyond its window", c.peerLimit, limit)
	case raise == 0 && left == 1:
		return errors.New("wire 2: the peer spent its last credit without raising its limit")
	case raise == 0 && grantOnly:
		return errors.New("wire 2: a message carries neither a frame nor a grant")
	}
	c.received++
	c.peerLimit = limit
	return nil
}

func (c *credit) reposted() { c.limit, c.sendLimit = c.received+c.window, c.peerLimit }
