package client

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/seamgate/seamgate/internal/ident"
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
	if !c.poller.wait(done, ctx.Done()) {
		c.endpoint.Lock()
		op.Cancel(ctx.Err())
		c.endpoint.Unlock()
		<-done
	}
}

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
}

var (
	pendingPool   sync.Pool
	errNotStarted = errors.New("no call is under way: each Wait needs a Start before it")
)

// Call runs the handler of target with req, and returns its reply. ctx's
// deadline and cancellation reach the handler. req may be reused once Call has
// returned.
//
// An error is a *RemoteError, or matches ErrNotDelivered or ErrOutcomeUnknown.
func (c *Client) Call(ctx context.Context, target string, req []byte) ([]byte, error) {
	return c.CallInto(ctx, target, req, nil)
}

// CallInto is Call with room for the reply. If buf's capacity is enough, the
// reply is put there and nothing is allocated. buf must not overlap req.
func (c *Client) CallInto(ctx context.Context, target string, req, buf []byte) ([]byte, error) {
	p, ok := pendingPool.Get().(*Pending)
	if !ok {
		p = new(Pending)
	}
	c.Start(ctx, p, target, req, buf)
	reply, err := p.Wait()
	pendingPool.Put(p)
	return reply, err
}

// Start begins a CallInto and returns at once, so that one goroutine can keep
// many calls in flight. Wait must follow; until it returns, req and buf belong
// to the call. Start panics if p's last call has not been waited for.
func (c *Client) Start(ctx context.Context, p *Pending, target string, req, buf []byte) {
	if p.client != nil {
		panic("seamgate: Start on a Pending whose call has not been waited for")
	}
	if p.done == nil {
		p.done = newSignal()
		p.call.Done = p.finished
	}
	p.client, p.ctx, p.deadline, p.call.Reply = c, ctx, 0, buf
	if at, ok := ctx.Deadline(); ok {
		p.deadline = max(time.Until(at)+c.endpoint.Now(), 1)
	}

	c.endpoint.Lock()
	var r *route
	if r, p.refusal = c.routeFor(ctx, target, req); p.refusal != nil {
		c.endpoint.Unlock()
		return
	}
	caller := r.short
	if len(req) > record.WholeBytes {
		caller = r.long
	}
	p.target = r.target
	c.batcher.calls++
	caller.Start(&p.call, req, p.deadline)
	c.unlockBatched(len(req), c.batcher.calls >= busyCalls)
}

func (p *Pending) finished() {
	p.client.batcher.calls--
	p.done.raise()
}

// Wait returns what CallInto would. It is here that the end of Start's context
// cancels the call.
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
		return nil, &RemoteError{Target: p.target.String(), Message: string(call.Reply)}
	}
	return p.call.Reply, nil
}
