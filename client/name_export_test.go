package client

import (
	"time"

	"github.com/seamgate/seamgate/internal/ident"
)

// InstanceID returns the id under which the client holds its lock.
func (c *Client) InstanceID() ident.ID { return c.endpoint.Instance() }

// RepeatsADial reports whether a stream has had to ask for its service more than once.
func (c *Client) RepeatsADial() bool {
	c.endpoint.Lock()
	defer c.endpoint.Unlock()
	for conn := range c.endpoint.Conns() {
		if _, isStream := conn.Owner().(*stream); isStream && !conn.Accepted() && conn.Generation() > 1 {
			return true
		}
	}
	return false
}

// FinishingLooks returns how many times a second the holders of services that have left look at them.
func (c *Client) FinishingLooks() (perSecond int) {
	c.endpoint.Lock()
	defer c.endpoint.Unlock()
	for s := range c.names.active {
		if s.cause != nil {
			perSecond += int(time.Second / s.finishPause(maxFinishPause))
		}
	}
	return perSecond
}
