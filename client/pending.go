package client

import (
	"context"
	"errors"
	"time"

	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/record"
)

// Pending is a call that Start has begun. The zero value is ready for Start, and
// so is one whose Wait has returned. It must not be copied, and belongs to one
// goroutine at a time.
type Pending struct {
	call     record.Call
	done     signal
	client   *Client // nil unless a call is under way
	ctx      context.Context
	target   ident.Target
	deadline time.Duration
	refusal  error // why it never began
	// The endpoint's lock guards the rest.
	underWay bool
	watch    *watch // set by Done
}

// watch is the channel that Done has given out for one call.
type watch struct {
	done chan struct{}
	call *record.Call // nil once done, since the Pending may then have another
	stop func() bool
}

var closedChannel = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

var errNotStarted = errors.New("no call is under way: each Wait needs a Start before it")

func (p *Pending) finished() {
	p.client.batcher.calls--
	p.underWay = false
	w := p.watch
	p.watch = nil
	p.done.raise()
	if w != nil {
		w.call = nil
		w.stop()
		close(w.done)
	}
}

// Done returns a channel that is closed when Wait would return at once: the call
// has been answered or has failed, or Start's context has ended. So one goroutine
// can select among several calls, for a quorum or a hedge. Wait must still follow.
func (p *Pending) Done() <-chan struct{} {
	c := p.client
	if c == nil {
		return closedChannel
	}
	c.poller.recall() // nobody may be polling for the answer
	c.endpoint.Lock()
	defer c.endpoint.Unlock()
	if !p.underWay {
		return closedChannel
	}
	if p.watch == nil {
		w, ctx := &watch{done: make(chan struct{}), call: &p.call}, p.ctx
		w.stop = context.AfterFunc(ctx, func() {
			c.endpoint.Lock()
			defer c.endpoint.Unlock()
			if w.call != nil {
				w.call.Cancel(ctx.Err())
			}
		})
		p.watch = w
	}
	return p.watch.done
}

// Wait returns what CallInto would. It is here, or after Done, that the end of
// Start's context cancels the call.
func (p *Pending) Wait() ([]byte, error) {
	c := p.client
	if c == nil {
		return nil, errNotStarted
	}
	defer func() { p.client, p.ctx, p.call.Reply = nil, nil, nil }()
	if p.refusal != nil {
		return nil, p.refusal
	}
	c.await(p.ctx, p.done, &p.call)
	switch call := &p.call; {
	case call.Err != nil:
		return nil, c.explain(call.Err)
	case call.Failed && p.deadline != 0 && c.endpoint.Now() >= p.deadline:
		// The handler ran into the caller's own deadline, and its answer beat the
		// caller's timer. Both orders give the same error.
		return nil, &record.Failure{Target: p.target, Outcome: ErrOutcomeUnknown, Cause: context.DeadlineExceeded}
	case call.Failed:
		answered := ident.Target{Service: p.target.Service, Node: call.Node}
		return nil, &RemoteError{Target: answered.String(), Message: string(call.Reply), Code: call.Code}
	}
	return p.call.Reply, nil
}
