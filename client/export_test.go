package client

import "math"

// TrustHandlers has the next job of each service run on a link's reader, as if
// the client were busy and its handlers had proved quick.
func (c *Client) TrustHandlers() {
	c.endpoint.Lock()
	defer c.endpoint.Unlock()
	c.workers.lastJobAt.Store(math.MaxInt64)
	for _, s := range c.services {
		s.handlers.pace = pace{lag: -maxLag, stuck: s.handlers.pace.stuck}
	}
}

// MaxRunning is the bound on one service's handlers.
const MaxRunning = maxRunning
