package gateway

import (
	"context"
	"sync"
	"time"

	"github.com/seamgate/seamgate/internal/list"
)

const (
	// handshakeTime bounds a connection from its accept or dial to its verdict.
	handshakeTime = 10 * time.Second
	// maxHandshakes bounds the connections that have not proved anything yet.
	// One more ends the oldest, so that silent ones cannot keep a peer out.
	maxHandshakes = 256
)

// lobby holds the incoming connections whose handshake is not over.
type lobby struct {
	mu       sync.Mutex
	visitors list.List[*visitor]
}

type visitor struct {
	list.Node[*visitor]
	cancel context.CancelFunc
}

// enter returns the context for a handshake, and what to call when it is over.
func (l *lobby) enter(life context.Context) (context.Context, func()) {
	ctx, cancel := context.WithTimeout(life, handshakeTime)
	v := &visitor{cancel: cancel}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.visitors.Len() >= maxHandshakes {
		l.visitors.PopFront().cancel()
	}
	l.visitors.PushBack(v)
	return ctx, func() {
		cancel()
		l.mu.Lock()
		defer l.mu.Unlock()
		if v.Listed() {
			l.visitors.Remove(v)
		}
	}
}
