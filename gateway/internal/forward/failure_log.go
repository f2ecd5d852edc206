package forward

import (
	"context"
	"time"

	"go.uber.org/zap"
)

const (
	// logInterval is the least time between two warnings about one route.
	logInterval = 10 * time.Second
	// maxQueuedFailures bounds the warnings that wait for a slow log. Further ones
	// are dropped; the route's next warning and its status still count them.
	maxQueuedFailures = 1024
)

// failureLog takes warnings from code that holds the lock, and writes them on a
// goroutine of its own, since a write to the log can block.
type failureLog struct {
	log     *zap.Logger
	queue   chan []zap.Field
	stop    context.CancelFunc
	stopped chan struct{}
}

func startFailureLog(log *zap.Logger) *failureLog {
	running, stop := context.WithCancel(context.Background())
	l := &failureLog{
		log: log, queue: make(chan []zap.Field, maxQueuedFailures), stop: stop, stopped: make(chan struct{}),
	}
	go l.run(running)
	return l
}

// add never blocks.
func (l *failureLog) add(r *route, err error) {
	if time.Since(r.loggedAt) < logInterval {
		return
	}
	r.loggedAt = time.Now()
	select {
	case l.queue <- []zap.Field{
		zap.String("address", display(r.network, r.address)), zap.Stringer("service", r.target),
		zap.Uint64("failures", r.counts.Failures), zap.Error(err),
	}:
	default:
	}
}

func (l *failureLog) run(running context.Context) {
	defer close(l.stopped)
	for running.Err() == nil || len(l.queue) > 0 {
		select {
		case fields := <-l.queue:
			l.log.Warn("a forwarded connection failed", fields...)
		case <-running.Done():
		}
	}
}

// close returns when the queued warnings have been written.
func (l *failureLog) close() {
	l.stop()
	<-l.stopped
}
