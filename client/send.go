package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/seamgate/seamgate/internal/record"
)

type pendingOp struct {
	record.Op
	done signal
}

func newOp() *pendingOp {
	op := &pendingOp{done: newSignal()}
	op.Done = op.done.raise
	return op
}

// Send sends a one-way message to target. It blocks only while the service, or
// the way to it, is behind. msg may be reused once Send has returned.
//
// A client's messages to one service are handled one after another, in order.
// nil means that the message was taken, and Flush says whether it was handled.
// An error matches ErrNotDelivered. Once a message is lost, every Send to that
// target fails until Flush has reported the loss.
func (c *Client) Send(ctx context.Context, target string, msg []byte) error {
	in := scopeOf(ctx)
	request := record.Request{Body: msg, Metadata: in.metadata, FromHandler: in.depth() > 0}
	c.endpoint.Lock()
	r, err := c.routeFor(ctx, in, target, len(msg))
	done := err != nil
	if !done {
		done, err = r.messages.TrySendRequest(&request)
	}
	if done {
		c.unlockBatched(len(msg), err == nil && r.messages.InFlight() >= busyCalls)
		return err
	}
	op := newOp()
	r.messages.SendRequest(&op.Op, &request)
	c.endpoint.Unlock()
	c.await(ctx, op.done, &op.Op)
	return c.explain(op.Err)
}

// Flush returns nil once every message that Send has taken so far has been
// handled. Otherwise its error names each target that lost some. It matches
// ErrNotDelivered if no message since the last Flush was handled, so that all
// can be sent again, and ErrOutcomeUnknown if any may have been.
func (c *Client) Flush(ctx context.Context) error {
	var ops []*pendingOp
	c.endpoint.Lock()
	for _, r := range c.routes.byTarget {
		if r.messages.Unflushed() {
			op := newOp()
			r.messages.Flush(&op.Op)
			ops = append(ops, op)
		}
	}
	c.endpoint.Unlock()

	var losses []error
	undelivered := 0
	for _, op := range ops {
		if c.await(ctx, op.done, &op.Op); op.Err != nil {
			losses = append(losses, op.Err)
		}
		if errors.Is(op.Err, ErrNotDelivered) {
			undelivered++
		}
	}
	err := errors.Join(losses...)
	if undelivered > 0 && undelivered < len(ops) {
		// As text only: a match would say that it is safe to send everything again.
		err = fmt.Errorf("%w: only some messages were lost: %s", ErrOutcomeUnknown, err.Error())
	}
	return c.explain(err)
}

// FlushTarget is Flush for the messages to one target. handled counts those that
// are known to have been handled since a flush last gave its verdict on that
// target. They are the first ones, so after a loss only the rest are in doubt.
// If ctx ends first there is no verdict, and the next flush counts them again.
func (c *Client) FlushTarget(ctx context.Context, target string) (handled int, err error) {
	op := newOp()
	c.endpoint.Lock()
	r, err := c.routes.find(c, target)
	if err == nil {
		r.messages.Flush(&op.Op)
	}
	c.endpoint.Unlock()
	if err != nil {
		return 0, err
	}
	c.await(ctx, op.done, &op.Op)
	return op.Handled, c.explain(op.Err)
}
