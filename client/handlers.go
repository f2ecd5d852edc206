package client

import (
	"context"
	"fmt"
	"iter"
	"sync/atomic"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/record"
)

// Handler answers a call or takes a one-way message, whose result is dropped.
//
// msg is valid until the handler returns, and may be returned as the reply. The
// reply is read after that, so nothing may change it later; see AfterReply. ctx
// ends when the caller stops waiting or the Client is closed. A handler must pass
// ctx to the calls that it makes, which keeps them from waiting behind its own
// callers. A panic is not recovered.
type Handler = func(ctx context.Context, msg []byte) ([]byte, error)

// messageLevel is the level of one-way messages. The others are the depths of calls.
const messageLevel = MaxDepth + 1

// handlers is the work for one name's Handler. The endpoint's lock guards it.
type handlers struct {
	client  *Client
	handler Handler
	pace    pace
	// Each level admits and runs its jobs by itself, so that none waits for room
	// that a handler above it holds.
	levels  [messageLevel + 1]*level
	leaving bool
	// stopped ends a run of one-way messages, which goes on without the lock.
	stopped atomic.Bool
	// life is the context of one-way messages.
	life context.Context
	end  context.CancelFunc
}

func (c *Client) newHandlers(handler Handler) *handlers {
	h := &handlers{client: c, handler: handler, pace: newPace()}
	h.life, h.end = context.WithCancel(c.life)
	return h
}

// incoming answers an Open.
func (h *handlers) incoming(terms channel.Terms) (endpoint.Acceptor, *channel.Quota, error) {
	if h.leaving {
		return nil, nil, endpoint.ErrLeaving
	}
	if terms.Depth > MaxDepth {
		return nil, nil, errTooDeep
	}
	if !h.client.callersProved || terms.Caller == "" {
		terms.Caller, terms.Opener = "", ident.ID{}
	}
	index := terms.Depth
	if terms.OneWay {
		index = messageLevel
	}
	if h.levels[index] == nil {
		h.levels[index] = h.newLevel(index != 0 && index != messageLevel)
	}
	l := h.levels[index]
	owner, err := l.records.Incoming(terms)
	return owner, &l.quota, err
}

func (h *handlers) services() iter.Seq[*record.Service] {
	return func(yield func(*record.Service) bool) {
		for _, l := range h.levels {
			if l != nil && !yield(l.records) {
				return
			}
		}
	}
}

// leave begins nothing new, and tells each sender where the service stopped.
func (h *handlers) leave(how record.Leaving) {
	if h.leaving = true; how >= record.Closed {
		h.stopped.Store(true)
	}
	for s := range h.services() {
		s.Leave(how)
	}
}

// busy reports whether a handler runs, or will yet.
func (h *handlers) busy() bool {
	for s := range h.services() {
		if s.Busy() {
			return true
		}
	}
	return false
}

// settled reports, after leave, whether every sender has its mark and its replies.
func (h *handlers) settled() bool {
	for s := range h.services() {
		if !s.Settled() {
			return false
		}
	}
	return true
}

// doubt says whether a channel was lost before its sender had those.
func (h *handlers) doubt() error {
	for s := range h.services() {
		if err := s.Doubt(); err != nil {
			return fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
		}
	}
	return nil
}

// abandon ends the channels and the handlers' contexts. It returns how many handlers still run.
func (h *handlers) abandon() (running int) {
	h.leaving = true
	h.stopped.Store(true)
	for s := range h.services() {
		running += s.Abandon()
	}
	h.end()
	return running
}
