package client

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/record"
)

// MaxDepth is how many handlers may wait for each other's calls, one behind the
// other. The call of one more fails with ErrTooDeep.
const MaxDepth = record.MaxDepth

// Caller is where a call or a one-way message came from.
type Caller struct {
	// Node is the name that the node gave in its link's handshake, which a cluster key proves.
	Node string
	// Instance tells the node's clients apart, and changes when one attaches anew.
	// It is the client's own word, and empty if that has release 0.1.0.
	Instance string
}

// CallerOf returns the caller of the handler that was given ctx. It is empty if
// the service's gateway has release 0.1.0, which passes on whatever a caller claims.
func CallerOf(ctx context.Context) Caller {
	h := scopeOf(ctx).handler
	if h == nil {
		return Caller{}
	}
	caller := Caller{Node: h.origin.Node}
	if !h.origin.Instance.IsZero() {
		caller.Instance = h.origin.Instance.String()
	}
	return caller
}

// AfterReply has f called, in a goroutine of its own, once the library has done
// with the reply of the handler that was given ctx, whether or not that arrived.
// The reply's buffer can then be used again. With any other context, f is never called.
func AfterReply(ctx context.Context, f func()) {
	h := scopeOf(ctx).handler
	if h == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.released {
		go f()
	} else {
		h.afterReply = append(h.afterReply, f)
	}
}

// scope is all that the library keeps in a context, so that a call looks there once.
type scope struct {
	handler  *handlerContext // nil outside a handler
	metadata []byte          // encoded; never changed
	err      error           // why the metadata cannot be sent
}

type scopeKey struct{}

var noScope scope

func scopeOf(ctx context.Context) *scope {
	if s, ok := ctx.Value(scopeKey{}).(*scope); ok {
		return s
	}
	return &noScope
}

// depth is that of a call made in this scope. Nobody waits for work that has
// outlived its handler, so that starts again at zero.
func (s *scope) depth() int {
	if s.handler == nil || s.handler.returned.Load() {
		return 0
	}
	return s.handler.origin.Depth + 1
}

// handlerContext is a handler's context, and the record.Watcher of its job. Many
// handlers never look at theirs, so the real one and its timer are made on first use.
type handlerContext struct {
	scope    scope
	origin   *record.Origin
	deadline time.Time
	returned atomic.Bool

	mu                  sync.Mutex
	inner               context.Context
	cancel              context.CancelFunc
	cancelled, released bool
	afterReply          []func()
}

func newCallContext(job *record.Job, e *endpoint.Endpoint) *handlerContext {
	h := &handlerContext{origin: job.Origin()}
	h.scope = scope{handler: h, metadata: job.Metadata}
	if job.Deadline != 0 {
		h.deadline = time.Now().Add(job.Deadline - e.Now())
	}
	return h
}

// messageContext ends with life, not with its handler. A channel's messages that
// have no metadata share one, so that handling them allocates nothing.
func messageContext(life context.Context, job *record.Job) *handlerContext {
	if h, ok := (*job.Kept()).(*handlerContext); ok && job.Metadata == nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.released = false
		return h
	}
	h := &handlerContext{origin: job.Origin(), inner: life}
	if h.scope = (scope{handler: h, metadata: job.Metadata}); job.Metadata == nil {
		*job.Kept() = h
	}
	return h
}

func (h *handlerContext) real() context.Context {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.inner != nil {
		return h.inner
	}
	if h.deadline.IsZero() {
		h.inner, h.cancel = context.WithCancel(context.Background())
	} else {
		h.inner, h.cancel = context.WithDeadline(context.Background(), h.deadline)
	}
	if h.cancelled {
		h.cancel()
	}
	return h.inner
}

func (h *handlerContext) Deadline() (time.Time, bool) { return h.deadline, !h.deadline.IsZero() }
func (h *handlerContext) Done() <-chan struct{}       { return h.real().Done() }
func (h *handlerContext) Err() error                  { return h.real().Err() }

// Value has the types that context.Context gives it.
func (h *handlerContext) Value(key any) any {
	if _, ours := key.(scopeKey); ours {
		return &h.scope
	}
	return h.real().Value(key)
}

func (h *handlerContext) Cancelled() {
	h.mu.Lock()
	cancel := h.cancel
	h.cancelled = true
	h.mu.Unlock()
	if cancel != nil {
		cancel()
	}
}

func (h *handlerContext) handlerReturned() {
	h.returned.Store(true)
	h.Cancelled()
}

func (h *handlerContext) Released() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, f := range h.afterReply {
		go f()
	}
	h.released, h.afterReply = true, nil
}
