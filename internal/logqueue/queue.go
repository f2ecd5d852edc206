package logqueue

import (
	"sync"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

const (
	// MaxLines bounds the lines that wait. One more drops the oldest, so that the
	// last words before an exit are among those kept.
	MaxLines = 2048
	// FlushTime bounds Flush.
	FlushTime = time.Second

	droppedMessage = "log lines were dropped, because the log did not take them"
)

// Queue stands between a logger and its destination.
type Queue struct {
	destination zapcore.Core

	mu    sync.Mutex
	lines []line // oldest first
	// idle is closed when the writing goroutine ends, and is nil while none runs.
	idle chan struct{}
	// writingSince is when the line that is being written was taken.
	writingSince time.Time
	// dropped includes the reported ones, which the log has been told of.
	dropped, reported uint64
}

type line struct {
	entry  *zapcore.CheckedEntry
	fields []zapcore.Field
}

// Wrap returns a logger that writes to log through a queue. Its Sync is the
// queue's Flush. A logger that has a queue already is returned as it is.
func Wrap(log *zap.Logger) (*zap.Logger, *Queue) {
	if queued, ok := log.Core().(core); ok {
		return log, queued.queue
	}
	q := &Queue{destination: log.Core()}
	return log.WithOptions(zap.WrapCore(func(inner zapcore.Core) zapcore.Core { return core{inner, q} })), q
}

// Dropped counts the lines that found the queue full, or whose write failed.
func (q *Queue) Dropped() uint64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.dropped
}

// Stalled returns how long the destination has been holding up a line, or zero.
func (q *Queue) Stalled() time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.idle == nil {
		return 0
	}
	return time.Since(q.writingSince)
}

// Flush waits until no line is left, for at most FlushTime.
func (q *Queue) Flush() {
	q.mu.Lock()
	idle := q.idle
	q.mu.Unlock()
	if idle == nil {
		return
	}
	select {
	case <-idle:
	case <-time.After(FlushTime):
	}
}

func (q *Queue) add(l line) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.lines) == MaxLines {
		q.popLocked()
		q.dropped++
	}
	q.lines = append(q.lines, l)
	if q.idle == nil {
		q.idle, q.writingSince = make(chan struct{}), time.Now()
		go q.writeAll()
	}
}

func (q *Queue) popLocked() line {
	l := q.lines[0]
	q.lines[0], q.lines = line{}, q.lines[1:]
	return l
}

func (q *Queue) writeAll() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.lines) > 0 {
		if !q.writeLocked(q.popLocked()) {
			q.dropped++
		} else if count := q.dropped - q.reported; count > 0 && q.reportLocked(count) {
			q.reported += count
		}
	}
	close(q.idle)
	q.idle, q.lines = nil, nil
}

// reportLocked tells the log of a gap. That is an error, so that no usual level hides it.
func (q *Queue) reportLocked(count uint64) bool {
	entry := q.destination.Check(zapcore.Entry{Level: zap.ErrorLevel, Time: time.Now(), Message: droppedMessage}, nil)
	return entry != nil && q.writeLocked(line{entry, []zapcore.Field{zap.Uint64("lines", count)}})
}

// writeLocked frees the lock while it writes.
func (q *Queue) writeLocked(l line) (written bool) {
	q.writingSince = time.Now()
	q.mu.Unlock()
	defer q.mu.Lock()
	var failed failure
	l.entry.ErrorOutput = &failed
	l.entry.Write(l.fields...)
	return !bool(failed)
}

// failure notes that zap has reported a write that failed.
type failure bool

func (f *failure) Write(p []byte) (int, error) {
	*f = true
	return len(p), nil
}

func (*failure) Sync() error { return nil }
