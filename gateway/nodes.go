package gateway

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/membership"
)

// pingPause separates the looks at a link that is being made.
const pingPause = 10 * time.Millisecond

// Ping measures the round trip to a node, and makes the link if there is none.
func (g *Gateway) Ping(ctx context.Context, node string) (admin.Pong, error) {
	if node == g.cfg.Name {
		return admin.Pong{Node: node, Transport: "local", Wire: int(g.cfg.Wire.Max)}, nil
	}
	for {
		g.mu.Lock()
		route := g.routeToNode(node)
		var l *peerLink
		if route.To != nil {
			l = g.peers[node].active()
		}
		g.mu.Unlock()
		if l != nil {
			roundTrip, err := l.ping(ctx)
			if err == nil {
				return admin.Pong{Node: node, Transport: string(l.info.Transport), Wire: int(l.version), RoundTripMicros: micros(roundTrip)}, nil
			}
			route.Wait, route.Reason = true, fmt.Sprintf("node %s does not answer on its %s link", node, l.info.Transport)
		}
		if !route.Wait || ctx.Err() != nil {
			return admin.Pong{}, errors.New(route.Reason)
		}
		time.Sleep(pingPause)
	}
}

// Forget drops a node that is gone for good, so that it is no longer listed or
// looked for. It may still join again.
func (g *Gateway) Forget(node string) error {
	var err error
	g.update(func() {
		switch p := g.peers[node]; {
		case p == nil || p.current == nil:
			err = fmt.Errorf("node %s knows no node %s: see `seamgate status` for the names", g.cfg.Name, node)
		case p.current.state == membership.Alive || len(p.links) > 0:
			err = fmt.Errorf("node %s is alive: stop its gateway first", node)
		default:
			g.forget(p)
		}
	})
	return err
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
