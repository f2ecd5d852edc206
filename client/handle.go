package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/seamgate/seamgate/internal/record"
)

const (
	// maxWorkers bounds the handlers of one service that run at once. Further
	// calls wait, and in time hold their callers back.
	maxWorkers = 4096
	// maxIdleWorkers are kept, so that a call seldom pays for a new goroutine.
	maxIdleWorkers = 16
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
		if s.workers != nil {
			return fmt.Errorf("this client already handles service %s", name)
		}
		s.workers = &workers{client: c, handler: handler, rouse: newSignal(), closing: make(chan struct{})}
		s.workers.records = record.NewService(c.endpoint, s.workers.wake)
		return nil
	})
}

// workers runs one service's jobs. Only one goroutine at a time is on its way
// to the queue, and it sends for the next if it leaves jobs behind. So quick
// handlers share a goroutine, and slow ones get one each.
type workers struct {
	client  *Client
	handler Handler
	rouse   signal
	closing chan struct{}

	// The endpoint's lock guards the rest.
	records     *record.Service
	count, idle int
	coming      bool
	closed      bool
}

func (w *workers) wake() {
	switch {
	case w.coming:
	case w.idle > 0 && !w.closed:
		w.setComing(true)
		w.idle--
		w.rouse.raise()
	case w.count < maxWorkers:
		w.setComing(true)
		w.count++
		go w.work()
	}
}

func (w *workers) setComing(coming bool) {
	if coming && !w.coming {
		w.client.batcher.workers++
	} else if !coming && w.coming {
		w.client.batcher.workers--
	}
	w.coming = coming
}

func (w *workers) close() {
	w.records.Refuse("the service is closing")
	w.closed = true
	close(w.closing)
}

func (w *workers) work() {
	e := w.client.endpoint
	e.Lock()
	for w.setComing(false); ; {
		job := w.records.Next()
		if job != nil {
			w.run(job)
			continue
		}
		if w.idle >= maxIdleWorkers || w.closed {
			w.count--
			e.Unlock()
			return
		}
		w.idle++
		w.client.unlockBatched(0, w.client.batcher.workers > 0)
		w.client.poller.wait(w.rouse, w.closing)
		e.Lock()
		w.setComing(false)
	}
}

// run releases the lock while the handler runs.
func (w *workers) run(job *record.Job) {
	e, ctx := w.client.endpoint, w.client.life
	if w.records.Ready() {
		w.wake()
	}
	var reply []byte
	var err error
	returned := false
	defer func() {
		e.Lock()
		if returned {
			w.records.Finish(job, reply, err)
			return
		}
		// A panic or runtime.Goexit is ending this goroutine.
		w.records.Abandon(job)
		w.count--
		w.wake()
		e.Unlock()
	}()
	if job.OneWay {
		e.Unlock()
		for m := job; m != nil && ctx.Err() == nil; m = m.More {
			_, _ = w.handler(ctx, m.Body) // there is nobody to tell
		}
	} else {
		var cancel context.CancelFunc
		if job.Deadline != 0 {
			ctx, cancel = context.WithTimeout(context.Background(), job.Deadline-e.Now())
		} else {
			ctx, cancel = context.WithCancel(context.Background())
		}
		job.Cancel = cancel
		// The answer before this one may wait for those that are about to follow.
		w.client.unlockBatched(len(job.Body), w.client.batcher.workers > 0)
		reply, err = w.handler(ctx, job.Body)
		cancel()
	}
	returned = true
}
