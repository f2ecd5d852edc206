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
	c.endpoint.Lock()
	r, err := c.routeFor(ctx, target, msg)
	done := err != nil
	if !done {
		done, err = r.messages.TrySend(msg)
	}
	if done {
		c.endpoint.Unlock()
		return err
	}
	op := newOp()
	r.messages.Send(&op.Op, msg)
	c.endpoint.Unlock()
	c.await(ctx, op.done, &op.Op)
	return c.explain(op.Err)
}

// Flush returns nil once every message that Send has taken so far has been
// handled. Otherwise its error names each target that lost some. It matches
// ErrOutcomeUnknown if any of them may have been handled, and ErrNotDelivered
// if none was.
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

	var unknown, undelivered []error
	for _, op := range ops {
		c.await(ctx, op.done, &op.Op)
		if errors.Is(op.Err, ErrOutcomeUnknown) {
			unknown = append(unknown, op.Err)
		} else if op.Err != nil {
			undelivered = append(undelivered, op.Err)
		}
	}
	err := errors.Join(undelivered...)
	if len(unknown) > 0 && err != nil {
		// As text only: a match would say that it is safe to send everything again.
		err = fmt.Errorf("%w\n%s", errors.Join(unknown...), err.Error())
	} else if len(unknown) > 0 {
		err = errors.Join(unknown...)
	}
	return c.explain(err)
}
