package client

import (
	"context"
	"sync"
	"time"

	"github.com/seamgate/seamgate/internal/record"
)

// signal tells one waiting goroutine that its operation is done.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

type canceller interface{ Cancel(cause error) }

// await waits for an operation, and cancels it if ctx ends first. Either way it
// is done afterwards, and done is lowered.
func (c *Client) await(ctx context.Context, done signal, op canceller) {
	if ctx.Done() == nil {
		<-done
		return
	}
	select {
	case <-done:
	case <-ctx.Done():
		c.endpoint.Lock()
		op.Cancel(ctx.Err())
		c.endpoint.Unlock()
		<-done
	}
}

type pendingCall struct {
	record.Call
	done signal
}

var callPool sync.Pool

// Call runs the handler of target with req, and returns its reply. ctx's
// deadline and cancellation reach the handler. req may be reused once Call has
// returned.
//
// An error is a *RemoteError, or matches ErrNotDelivered or ErrOutcomeUnknown.
func (c *Client) Call(ctx context.Context, target string, req []byte) ([]byte, error) {
	call, ok := callPool.Get().(*pendingCall)
	if !ok {
		call = &pendingCall{done: newSignal()}
		call.Done = call.done.raise
	}
	defer func() {
		call.Reply, call.Err = nil, nil
		callPool.Put(call)
	}()
	var deadline time.Duration
	if at, ok := ctx.Deadline(); ok {
		deadline = max(time.Until(at)+c.endpoint.Now(), 1)
	}

	c.endpoint.Lock()
	r, err := c.routeFor(ctx, target, req)
	if err != nil {
		c.endpoint.Unlock()
		return nil, err
	}
	caller := r.short
	if len(req) > record.WholeBytes {
		caller = r.long
	}
	caller.Start(&call.Call, req, deadline)
	c.endpoint.Unlock()

	c.await(ctx, call.done, &call.Call)
	switch {
	case call.Err != nil:
		return nil, c.explain(call.Err)
	case call.Failed && deadline != 0 && c.endpoint.Now() >= deadline:
		// The handler ran into the caller's own deadline, and its answer beat the
		// caller's timer. Both orders give the same error.
		return nil, &record.Failure{Target: r.target, Outcome: ErrOutcomeUnknown, Cause: context.DeadlineExceeded}
	case call.Failed:
		return nil, &RemoteError{Target: r.target.String(), Message: string(call.Reply)}
	}
	return call.Reply, nil
}
