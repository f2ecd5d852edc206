package accept

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"
)

// evictTime bounds the wait for an owner, which does not let go if it has begun a takeover.
const evictTime = 200 * time.Millisecond

// pool is a bounded set of incoming connections.
type pool struct {
	mu       sync.Mutex
	entries  []*entry // oldest first
	bySource map[string]int
}

type entry struct {
	source string // the remote host or the local socket, or empty if it is not known
	cancel context.CancelFunc
	// conn, if set, is closed before the next accept, so that not even a burst
	// holds more descriptors than the limit.
	conn net.Conn
	// done, if set, is closed once the owner has let go of a connection that only it may close.
	done chan struct{}
}

func (e *entry) evict() {
	if e.cancel != nil {
		e.cancel()
	}
	if e.conn != nil {
		_ = e.conn.Close()
	}
	if e.done != nil {
		select {
		case <-e.done:
		case <-time.After(evictTime):
		}
	}
}

// add makes room at the cost of the source that has the most entries: a host
// that floods pushes out its own connections, and not a distant peer's slow one.
// The caller evicts those that it returns.
func (p *pool) add(e *entry, limit int) (evicted []*entry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.entries) >= limit {
		oldest := slices.MaxFunc(p.entries, func(a, b *entry) int { return p.bySource[a.source] - p.bySource[b.source] })
		p.removeLocked(oldest)
		evicted = append(evicted, oldest)
	}
	if p.bySource == nil {
		p.bySource = make(map[string]int)
	}
	p.entries = append(p.entries, e)
	p.bySource[e.source]++
	return evicted
}

// remove may be repeated.
func (p *pool) remove(e *entry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.removeLocked(e)
}

func (p *pool) removeLocked(e *entry) {
	if i := slices.Index(p.entries, e); i >= 0 {
		p.entries = slices.Delete(p.entries, i, i+1)
		if p.bySource[e.source]--; p.bySource[e.source] == 0 {
			delete(p.bySource, e.source)
		}
	}
}
