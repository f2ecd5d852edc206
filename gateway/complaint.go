package gateway

import (
	"maps"
	"sync"
	"time"

	"go.uber.org/zap"
)

const (
	// In any complaintTime, one message is logged once for each of at most
	// maxSubjects subjects. The rest are counted, and the next line has the count.
	complaintTime = time.Minute
	maxSubjects   = 8
)

// complaints rations the log lines that a stranger can cause. Each message has
// its own ration, so a flood of one kind hides no other.
type complaints struct {
	mu        sync.Mutex
	byMessage map[string]*complaint
}

type complaint struct {
	loggedAt   map[string]time.Time // by subject
	suppressed int
}

// complain may be called with or without the gateway's lock. message is a
// constant, and subject tells repeats from news.
func (g *Gateway) complain(message, subject, problem string) {
	if suppressed, ok := g.complaints.allow(message, subject, time.Now()); ok {
		fields := []zap.Field{zap.String("problem", problem)}
		if suppressed > 0 {
			fields = append(fields, zap.Int("suppressed", suppressed))
		}
		g.log.Warn(message, fields...)
	}
}

func (c *complaints) allow(message, subject string, now time.Time) (suppressed int, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byMessage == nil {
		c.byMessage = make(map[string]*complaint)
	}
	m := c.byMessage[message]
	if m == nil {
		m = &complaint{loggedAt: make(map[string]time.Time)}
		c.byMessage[message] = m
	}
	maps.DeleteFunc(m.loggedAt, func(_ string, at time.Time) bool { return now.Sub(at) >= complaintTime })
	if _, repeat := m.loggedAt[subject]; repeat || len(m.loggedAt) >= maxSubjects {
		m.suppressed++
		return 0, false
	}
	m.loggedAt[subject] = now
	suppressed, m.suppressed = m.suppressed, 0
	return suppressed, true
}
