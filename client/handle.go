package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/list"
	"github.com/seamgate/seamgate/internal/record"
)

// Handler answers a call or takes a one-way message, whose result is dropped.
//
// msg is valid until the handler returns, and may be returned as the reply. The
// reply is read after that, so nothing may change it later. ctx ends when the
// caller stops waiting or the Client is closed. A panic is not recovered.
type Handler = func(ctx context.Context, msg []byte) ([]byte, error)

// Handle offers a service under name until the Client is closed. Calls are
// handled concurrently. It fails if another client on the node has the name.
func (c *Client) Handle(name string, handler Handler) error {
	if handler == nil {
		return errors.New("the handler is nil")
	}
	return c.register(name, func(s *service) error {
		if s.handling != nil {
			return fmt.Errorf("this client already handles service %s", name)
		}
		h := &handling{client: c, handler: handler, pace: newPace()}
		h.records = record.NewService(c.endpoint, func() { c.workers.schedule(h) })
		s.handling = h
		return nil
	})
}

// handling is a service's handler and its jobs. The endpoint's lock guards it.
type handling struct {
	list.Node[*handling] // while it has a job for a worker
	client               *Client
	handler              Handler
	records              *record.Service
	running              int
	pace                 pace
}

// run does a job, and releases the lock while the handler runs. by is nil unless
// this is a link's reader. If the handler ends the goroutine, the lock stays released.
func (h *handling) run(job *record.Job, by *shift) {
	c, e, ctx := h.client, h.client.endpoint, h.client.life
	h.running++
	c.workers.schedule(h)
	by.begin(h)
	var cancel context.CancelFunc
	if !job.OneWay {
		ctx, cancel = callContext(job.Deadline, e)
		job.Cancel = cancel
	}
	// The answer before this one may wait for those that are about to follow.
	if by != nil {
		c.unlockHeld(0)
	} else {
		c.unlockBatched(0, c.workers.coming)
	}

	var reply []byte
	var err error
	start, count, returned := c.paceTime(), 0, false
	defer func() {
		end := c.paceTime()
		if cancel != nil {
			cancel()
		}
		e.Lock()
		h.running--
		h.pace.note(start, end, count)
		c.workers.lastJobAt.Store(int64(end))
		by.finish()
		if returned {
			c.batcher.bytes += len(reply)
			h.records.Finish(job, reply, err)
			c.workers.schedule(h)
			return
		}
		// A panic or runtime.Goexit is ending this goroutine.
		h.records.Abandon(job)
		c.workers.schedule(h)
		e.Unlock()
	}()
	if job.OneWay {
		for m := job; m != nil && ctx.Err() == nil; m = m.More {
			_, _ = h.handler(ctx, m.Body) // there is nobody to tell
			count++
		}
	} else {
		reply, err = h.handler(ctx, job.Body)
		count++
	}
	returned = true
}

func callContext(deadline time.Duration, e *endpoint.Endpoint) (context.Context, context.CancelFunc) {
	if deadline == 0 {
		return context.WithCancel(context.Background())
	}
	return context.WithTimeout(context.Background(), deadline-e.Now())
}
