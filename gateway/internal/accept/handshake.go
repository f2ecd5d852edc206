package accept

import (
	"context"
	"fmt"
	"net"
	"path/filepath"
	"sync"
	"time"

	"github.com/seamgate/seamgate/gateway/internal/descriptors"
)

const (
	// HandshakeTime bounds a connection from its accept or dial to its verdict.
	HandshakeTime = 10 * time.Second
	// maxHandshakes bounds the pending handshakes of one pool. One more ends an old
	// one, so silent connections keep nobody out.
	maxHandshakes = 256
	// The network may have one pending handshake for each handshakeMemoryBytes of
	// --memory, and at least minHandshakes.
	handshakeMemoryBytes = 1 << 20
	minHandshakes        = 32
)

// Handshake is an incoming connection that has proved nothing yet.
type Handshake struct {
	// Ctx ends after HandshakeTime, when the connection is evicted for a newer
	// one, when the gateway stops, and at Done.
	Ctx context.Context
	// Done stops counting the connection, and leaves it open. It may be repeated.
	Done func()
}

// Begin counts conn as a pending handshake, from the network if it is TCP.
func (a *Acceptor) Begin(conn net.Conn) Handshake {
	if remote, ok := conn.RemoteAddr().(*net.TCPAddr); ok {
		return a.beginFromNetwork(&entry{source: remote.IP.String(), conn: conn})
	}
	// A crowd on one socket does not push out those on another.
	e := &entry{source: filepath.Base(conn.LocalAddr().String()), done: make(chan struct{})}
	return a.begin(&a.local, "in the run directory", e, maxHandshakes)
}

// BeginRemote counts a handshake from the network that has no socket and no
// known source, as on RC.
func (a *Acceptor) BeginRemote() Handshake { return a.beginFromNetwork(new(entry)) }

func (a *Acceptor) beginFromNetwork(e *entry) Handshake {
	limit := min(max(int(a.MemoryBytes/handshakeMemoryBytes), minHandshakes), maxHandshakes)
	return a.begin(&a.network, "from the network", e, limit)
}

func (a *Acceptor) begin(p *pool, where string, e *entry, limit int) Handshake {
	ctx, cancel := context.WithTimeout(a.life, HandshakeTime)
	e.cancel = cancel
	limit = descriptors.Pool(limit)
	for _, old := range p.add(e, limit) {
		old.evict()
		problem := fmt.Sprintf("node %s is at its limit of %d pending handshakes %s, and closes the oldest", a.Node, limit, where)
		if old.source != "" {
			problem += " of " + old.source + ", which has the most"
		}
		a.WarnEvicted(where+old.source, problem)
	}
	return Handshake{Ctx: ctx, Done: sync.OnceFunc(func() {
		cancel()
		p.remove(e)
		if e.done != nil {
			close(e.done)
		}
	})}
}
