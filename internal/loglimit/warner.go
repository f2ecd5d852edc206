package loglimit

import (
	"time"

	"go.uber.org/zap"
)

// In any warnPeriod, a message is logged once for each of at most maxSubjects subjects.
const (
	warnPeriod  = time.Minute
	maxSubjects = 8
)

// Warner logs warnings that a remote party can cause at will. It is safe for
// concurrent use.
type Warner struct {
	log     *zap.Logger
	limiter Limiter[string]
}

// NewWarner returns a Warner that writes to log.
func NewWarner(log *zap.Logger) *Warner {
	return &Warner{log: log, limiter: Limiter[string]{Burst: maxSubjects, Period: warnPeriod}}
}

// Warn logs message and problem, unless message was lately logged for the same
// subject or for too many others. The next line has the count of those left out.
// message must be a constant. Warn waits for as long as the log's output does.
func (w *Warner) Warn(message, subject, problem string) {
	if suppressed, ok := w.limiter.AllowOnce(message, subject, time.Now()); ok {
		w.log.Warn(message, zap.String("problem", problem), Suppressed(suppressed))
	}
}

// Suppressed is the field for a count from a Limiter. It is left out when zero.
func Suppressed(count int) zap.Field {
	if count == 0 {
		return zap.Skip()
	}
	return zap.Int("suppressed", count)
}
