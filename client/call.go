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
	if !c.poller.wait(done, ctx.Done()) {
		c.endpoint.Lock()
		op.Cancel(ctx.Err())
		c.endpoint.Unlock()
		<-done
	}
}

var pendingPool sync.Pool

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
	return c.call(ctx, target, &record.Request{Body: req}, buf)
}

// CallV is CallInto for a request that is gathered from several slices, such as
// a header and a block. The handler gets them as one, and no copy joins them here.
func (c *Client) CallV(ctx context.Context, target string, req [][]byte, buf []byte) ([]byte, error) {
	return c.call(ctx, target, &record.Request{Parts: req}, buf)
}

func (c *Client) call(ctx context.Context, target string, request *record.Request, buf []byte) ([]byte, error) {
	p, ok := pendingPool.Get().(*Pending)
	if !ok {
		p = new(Pending)
	}
	c.start(ctx, p, target, request, buf)
	reply, err := p.Wait()
	pendingPool.Put(p)
	return reply, err
}

// Start begins a CallInto and returns at once, so that one goroutine can keep
// many calls in flight. Wait must follow; until it returns, req and buf belong
// to the call. Start panics if p's last call has not been waited for.
func (c *Client) Start(ctx context.Context, p *Pending, target string, req, buf []byte) {
	c.start(ctx, p, target, &record.Request{Body: req}, buf)
}

// StartV is Start for a CallV. req belongs to the call too, not only its slices.
func (c *Client) StartV(ctx context.Context, p *Pending, target string, req [][]byte, buf []byte) {
	c.start(ctx, p, target, &record.Request{Parts: req}, buf)
}

func (c *Client) start(ctx context.Context, p *Pending, target string, request *record.Request, buf []byte) {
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
	in := scopeOf(ctx)
	depth, sizeBytes := in.depth(), request.Len()
	request.Metadata, request.Deadline = in.metadata, p.deadline

	c.endpoint.Lock()
	r, err := c.routeFor(ctx, in, target, sizeBytes)
	if err == nil && depth > MaxDepth {
		err = notDelivered(r.target, errTooDeep)
	}
	if p.refusal = err; err != nil {
		c.endpoint.Unlock()
		return
	}
	p.target, p.underWay = r.target, true
	c.batcher.calls++
	r.caller(c, depth, sizeBytes).StartRequest(&p.call, request)
	c.unlockBatched(sizeBytes, c.batcher.calls >= busyCalls)
}
