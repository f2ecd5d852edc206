package gateway

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/seamgate/seamgate/compat"
)

const (
	// maxSilentBeats heartbeats without a word from the peer end a link. Beats
	// are counted, not time, so a gateway that was frozen blames nobody for it.
	maxSilentBeats = 4
	// measureBeats is how often a busy link is pinged, for its round trip.
	measureBeats = 10
	// unusedLinksEachBeat is about how many links that carry no path are looked at
	// in one beat. They take turns, so an idle node's work does not grow with the cluster.
	unusedLinksEachBeat = 8
)

// pulse is the pinging of one link. One ping is out at a time.
type pulse struct {
	mu        sync.Mutex
	number    uint64
	sentAt    time.Time
	pong      chan struct{} // nil unless a ping is out
	roundTrip time.Duration

	// Only the heartbeat touches these.
	batches            uint64
	beats, silentBeats int
}

// sendPing returns a channel that is closed when a ping sent now, or one that
// was still out, is answered.
func (l *peerLink) sendPing() <-chan struct{} {
	p := &l.pulse
	p.mu.Lock()
	if p.pong == nil {
		p.number++
		p.pong, p.sentAt = make(chan struct{}), time.Now()
		l.Send(&compat.Frame{Kind: compat.Ping, Offset: p.number})
	}
	pong := p.pong
	p.mu.Unlock()
	l.Flush()
	return pong
}

func (p *pulse) answered(number uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pong != nil && number == p.number {
		close(p.pong)
		p.pong, p.roundTrip = nil, time.Since(p.sentAt)
	}
}

func (p *pulse) lastRoundTrip() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.roundTrip
}

func (l *peerLink) ping(ctx context.Context) (time.Duration, error) {
	select {
	case <-l.sendPing():
		return l.pulse.lastRoundTrip(), nil
	case <-l.Done():
		return 0, l.Err()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// beat catches a link that has died while gossip still flows.
func (g *Gateway) beat() {
	g.every(g.cfg.Heartbeat, func() {
		links := g.peerLinks()
		turnBeats := (len(links) + unusedLinksEachBeat - 1) / unusedLinksEachBeat
		for _, l := range links {
			p := &l.pulse
			beat := p.beats
			p.beats++
			if p.silentBeats == 0 && beat%turnBeats != 0 && l.port.Paths() == 0 {
				continue
			}
			if batches := l.Stats().Batches; batches != p.batches {
				p.batches, p.silentBeats = batches, 0
			} else {
				p.silentBeats++
			}
			switch {
			case p.silentBeats >= maxSilentBeats:
				l.Close(fmt.Errorf("nothing arrived in %d heartbeats of %v", maxSilentBeats, g.cfg.Heartbeat))
			case p.silentBeats > 0 || beat%measureBeats == 0:
				l.sendPing()
			}
		}
	})
}
