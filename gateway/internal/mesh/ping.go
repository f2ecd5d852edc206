package mesh

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/admin"
)

// pingPause separates the looks at a link that is being made.
const pingPause = 10 * time.Millisecond

type pong struct {
	arrived   chan struct{}
	roundTrip time.Duration // set once arrived is closed
}

// Ping measures the round trip to another node, and makes the link if there is none.
func (m *Mesh) Ping(ctx context.Context, node string) (admin.Pong, error) {
	for {
		l, route := m.linkTo(node)
		if l != nil {
			transport := l.settled.Transport
			if roundTrip, ok := m.ping(ctx, l); ok {
				return admin.Pong{Node: node, Transport: string(transport), Wire: int(l.settled.Version), RoundTripMicros: micros(roundTrip)}, nil
			}
			route.Wait, route.Reason = true, fmt.Sprintf("node %s does not answer on its %s link", node, transport)
		}
		if !route.Wait || ctx.Err() != nil {
			return admin.Pong{}, errors.New(route.Reason)
		}
		time.Sleep(pingPause)
	}
}

// ping waits for the answer to a ping sent now, or to one that was still out.
func (m *Mesh) ping(ctx context.Context, l *peerLink) (roundTrip time.Duration, answered bool) {
	var p *pong
	m.apply(func(now time.Duration) {
		if l.pong == nil {
			l.pong = &pong{arrived: make(chan struct{})}
		}
		p = l.pong
		m.table.Ping(now, l.id)
	})
	select {
	case <-p.arrived:
		return p.roundTrip, true
	case <-l.Done():
	case <-ctx.Done():
	}
	return 0, false
}

func (l *peerLink) sendPing(number uint64) {
	l.Send(&compat.Frame{Kind: compat.Ping, Offset: number})
	l.Flush()
}

func (l *peerLink) answeredLocked(roundTrip time.Duration) {
	if l.pong != nil {
		l.pong.roundTrip = roundTrip
		close(l.pong.arrived)
		l.pong = nil
	}
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
