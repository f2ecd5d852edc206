package gateway

import (
	"go.uber.org/zap"

	"github.com/seamgate/seamgate/internal/logqueue"
)

// queuedLog is the queue between a gateway and the logger that it was given.
type queuedLog struct {
	*logqueue.Queue
	// own is false if the logger came with the queue. Its owner then flushes it.
	own bool
}

func queueLog(given *zap.Logger) (*zap.Logger, queuedLog) {
	log, queue := logqueue.Wrap(given)
	return log, queuedLog{queue, log != given}
}

// settle lets a program see, when Start or Close returns, all that they logged.
func (l queuedLog) settle() {
	if l.own {
		l.Flush()
	}
}
