package client

import (
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/list"
	"github.com/seamgate/seamgate/internal/record"
)

// level is the jobs of one depth for one name. The endpoint's lock guards it.
type level struct {
	list.Node[*level] // while it has a job for a worker
	*handlers
	records *record.Service
	quota   channel.Quota
	running int
}

func (h *handlers) newLevel(nested bool) *level {
	l, newService := &level{handlers: h, quota: channel.Quota{LimitBytes: quotaBytes}}, record.NewService
	if nested {
		l.quota.LimitBytes, newService = quotaBytes/2, record.NewNestedService
	}
	l.records = newService(h.client.endpoint, func() { h.client.workers.schedule(l) })
	return l
}

// run does a job, and releases the lock while the handler runs. by is nil unless
// this is a link's reader. If the handler ends the goroutine, the lock stays released.
func (l *level) run(job *record.Job, by *shift) {
	c, e := l.client, l.client.endpoint
	l.running++
	c.workers.running++
	c.workers.schedule(l)
	by.begin(l)
	var ctx *handlerContext
	if !job.OneWay {
		ctx = newCallContext(job, e)
		job.Watcher = ctx
	}
	// The answer before this one may wait for those that are about to follow.
	if by != nil {
		c.unlockHeld(0)
	} else {
		c.unlockBatched(0, c.workers.coming)
	}

	var reply []byte
	var failure *record.HandlerError
	start, count, returned := c.paceTime(), 1, false
	defer func() {
		end := c.paceTime()
		if ctx != nil {
			ctx.handlerReturned()
		}
		e.Lock()
		l.running--
		c.workers.running--
		l.pace.note(start, end, count)
		c.workers.lastJobAt.Store(int64(end))
		by.finish()
		switch {
		case !returned: // a panic or runtime.Goexit is ending this goroutine
			l.records.Abort(job)
			defer e.Unlock()
		case job.OneWay:
			l.records.FinishRun(job, count)
		default:
			c.batcher.bytes += len(reply)
			l.records.Finish(job, reply, failure)
		}
		c.workers.schedule(l)
	}()
	if job.OneWay {
		count = l.handleMessages(job)
	} else {
		var err error
		reply, err = l.handler(ctx, job.Body)
		failure = handlerError(err)
	}
	returned = true
}

// handleMessages returns how many of the run it has handled.
func (l *level) handleMessages(run *record.Job) (count int) {
	var ctx *handlerContext
	resendable := run.Resendable()
	for m := run; m != nil && l.life.Err() == nil && (!resendable || !l.stopped.Load()); m = m.More {
		if ctx == nil || m.Metadata != nil || ctx.scope.metadata != nil {
			ctx = messageContext(l.life, m)
			m.Watcher = ctx
		}
		_, _ = l.handler(ctx, m.Body) // there is nobody to tell
		count++
	}
	return count
}
