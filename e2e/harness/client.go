package harness

import "github.com/seamgate/seamgate/client"

// Attach attaches the test process itself to the gateway, with today's library,
// until the test ends.
func (g *Gateway) Attach(options ...client.Option) *client.Client {
	g.t.Helper()
	c, err := client.Attach(Context(g.t), g.Dir, options...)
	must(g.t, err)
	g.t.Cleanup(func() { _ = c.Close() })
	return c
}
