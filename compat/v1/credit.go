package v1

import (
	"fmt"
	"sync/atomic"
)

// credit counts one link's requests and replies. Every counter wraps.
type credit struct {
	sendWindow    uint32 // our requests that may be in flight
	receiveWindow uint32 // the peer's requests that may be in flight

	// The send side raises these before it commits the message, so that the
	// receive side never meets an answer to something not yet counted.
	requestsSent atomic.Uint32
	repliesSent  atomic.Uint32

	// The receive side's own.
	requestsReceived uint32
	repliesReceived  uint32

	// What the send side may act on. A reply frees its credit only once its own
	// receive is posted again, or the next reply could find none.
	requestsReposted uint32
	repliesReposted  uint32
}

func (c *credit) mayRequest() bool { return c.requestsSent.Load()-c.repliesReposted < c.sendWindow }

func (c *credit) owesReply() bool { return c.repliesSent.Load() != c.requestsReposted }

// nextRequest counts a request and returns its sequence number.
func (c *credit) nextRequest() uint32 { return c.requestsSent.Add(1) - 1 }

// nextReply counts a reply and returns the number of the request it answers.
func (c *credit) nextReply() uint32 { return c.repliesSent.Add(1) - 1 }

func (c *credit) receiveRequest(sequence uint32) error {
	if sequence != c.requestsReceived {
		return fmt.Errorf("wire 1: request %d arrived in place of request %d", sequence, c.requestsReceived)
	}
	if sequence-c.repliesSent.Load() >= c.receiveWindow {
		return fmt.Errorf("wire 1: the peer overspent its grant of %d requests", c.receiveWindow)
	}
	c.requestsReceived++
	return nil
}

func (c *credit) receiveReply(sequence uint32) error {
	if sequence != c.repliesReceived {
		return fmt.Errorf("wire 1: reply %d arrived in place of reply %d", sequence, c.repliesReceived)
	}
	if sequence == c.requestsSent.Load() {
		return fmt.Errorf("wire 1: reply %d answers no request", sequence)
	}
	c.repliesReceived++
	return nil
}

func (c *credit) reposted() {
	c.requestsReposted, c.repliesReposted = c.requestsReceived, c.repliesReceived
}
