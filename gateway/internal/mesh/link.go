package mesh

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/gateway/internal/carrier"
	"github.com/seamgate/seamgate/gateway/internal/memory"
	"github.com/seamgate/seamgate/gateway/internal/peers"
	"github.com/seamgate/seamgate/gateway/internal/relay"
	"github.com/seamgate/seamgate/internal/link"
	"github.com/seamgate/seamgate/negotiate"
)

// peerLink is a link to another gateway. It implements link.Handler.
type peerLink struct {
	*link.Link
	mesh      *Mesh
	id        peers.LinkID
	settled   peers.Link
	encrypted bool
	integrity string
	port      *relay.Port
	lease     *memory.Lease
	// pong is for those who wait for the next answer to a ping. The mesh's lock guards it.
	pong *pong
}

func (l *peerLink) Frame(f *compat.Frame) {
	if f.Path != 0 {
		l.port.Frame(f)
	} else if f.Kind == compat.Pong {
		number := f.Offset
		l.mesh.apply(func(now time.Duration) { l.mesh.table.Pong(now, l.id, number) })
	}
}

func (l *peerLink) Repay()    { l.port.Repay() }
func (l *peerLink) EndBatch() { l.port.EndBatch() }

// Serve relays what an incoming link brings, until it ends.
func (m *Mesh) Serve(raw carrier.Link, result negotiate.Result) { m.serve(m.add(raw, result, false)) }

// add puts a negotiated link to use. The caller must go on to serve.
func (m *Mesh) add(raw carrier.Link, result negotiate.Result, dialled bool) *peerLink {
	peer, info := result.Peer, raw.Info()
	l := &peerLink{
		Link: link.New(raw.Link, result.Codec, dialled, m.cfg.Queues), mesh: m, encrypted: info.Encrypted, lease: raw.Lease,
		integrity: integrityOf(info, result),
		settled: peers.Link{
			Node: peer.Node, Boot: peer.Boot, Release: peer.Release, Transport: info.Transport,
			Version: result.Version, Key: result.KeyFingerprint, Dialler: peer.Node,
		},
	}
	if dialled {
		l.settled.Dialler = m.cfg.Self.Node
	}
	l.port = m.cfg.Relay.Add(l.Link, peer.Node)
	m.apply(func(now time.Duration) {
		l.id = m.table.LinkUp(now, l.settled)
		m.links[l.id] = l
	})
	return l
}

func (m *Mesh) serve(l *peerLink) {
	stop := context.AfterFunc(m.life, func() { l.Close(peers.ErrStopping) })
	cause := l.Run(l)
	stop()
	l.lease.End()
	m.apply(func(now time.Duration) {
		m.table.LinkDown(now, l.id, cause)
		delete(m.links, l.id)
		if past := m.past[l.settled.Node]; past != nil {
			addTotals(&past.Stats, l.Stats())
			if negotiate.Corrupted(cause) {
				past.checksumErrors++
			}
		}
	})
	// A gateway that stops has nobody left to tell, and a takeover has better use for the time.
	if !errors.Is(cause, peers.ErrStopping) {
		l.port.Close(fmt.Sprintf("the link between nodes %s and %s ended", m.cfg.Self.Node, l.settled.Node))
	}
	m.reporter.corruption("node "+l.settled.Node, cause)
	if !errors.Is(cause, peers.ErrSuperseded) && !errors.Is(cause, peers.ErrStopping) {
		m.reporter.linkDown(l.settled, cause)
	}
}

// Beat pings the links that are due, and drops the silent. Call it at each interval.
func (m *Mesh) Beat(interval time.Duration) {
	m.apply(func(now time.Duration) {
		m.table.Beat(now, interval, func(id peers.LinkID) peers.Activity {
			l := m.links[id]
			return peers.Activity{Batches: l.Stats().Batches, Paths: l.port.Paths()}
		})
	})
}

// Drain waits until every link has passed its frames to its transport, or until ctx ends.
func (m *Mesh) Drain(ctx context.Context) {
	m.mu.Lock()
	links := slices.Collect(maps.Values(m.links))
	m.mu.Unlock()
	for _, l := range links {
		l.Drain(ctx)
	}
}
