package membership

import (
	"context"
	"strings"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/seamgate/seamgate/internal/loglimit"
	"github.com/seamgate/seamgate/internal/tagged"
)

const (
	// Each level may log logBurst lines at once, then one for each logRefill.
	// The rest are counted, and the count goes out with the next line.
	logBurst  = 10
	logRefill = 10 * time.Second
	// maxLogLineBytes cuts lines that quote what a peer sent.
	maxLogLineBytes = 600
)

// routineLines are what memberlist says in the course of any restart or death.
// The event that follows says it better, so they are for debugging only.
var routineLines = []string{
	"Got ping for unexpected node",
	"Failed fallback TCP ping",
	"Push/Pull with",
	"Failed to push local state",
	"Suspect ",
	"Marking ",
}

// limitedLog takes every line that a stranger can cause, and is memberlist's
// log. It is silent after Stop, when memberlist's timers may still fire.
type limitedLog struct {
	running context.Context
	log     *zap.Logger
	limiter loglimit.Limiter[zapcore.Level]
}

func newLimitedLog(running context.Context, log *zap.Logger) *limitedLog {
	return &limitedLog{running: running, log: log, limiter: loglimit.Limiter[zapcore.Level]{Burst: logBurst, Period: logRefill, Gradual: true}}
}

func (l *limitedLog) write(level zapcore.Level, message string, fields ...zap.Field) {
	if l.running.Err() != nil || !l.log.Core().Enabled(level) {
		return
	}
	if suppressed, ok := l.limiter.Allow(level, time.Now()); ok {
		l.log.Log(level, message, append(fields, loglimit.Suppressed(suppressed))...)
	}
}

// Write takes one line from memberlist.
func (l *limitedLog) Write(line []byte) (int, error) {
	level, text := classify(string(line[:min(len(line), maxLogLineBytes)]))
	if l.log.Core().Enabled(level) {
		l.write(level, "gossip", zap.String("detail", tagged.Printable(text)))
	}
	return len(line), nil
}

// classify splits off memberlist's level. Its errors are about single packets
// and peers, and gossip carries on, so they are warnings here.
func classify(line string) (zapcore.Level, string) {
	prefix, text, _ := strings.Cut(strings.TrimSpace(line), " ")
	text = strings.TrimPrefix(text, "memberlist: ")
	for _, routine := range routineLines {
		if strings.HasPrefix(text, routine) {
			return zap.DebugLevel, text
		}
	}
	switch prefix {
	case "[DEBUG]":
		return zap.DebugLevel, text
	case "[INFO]":
		return zap.InfoLevel, text
	default:
		return zap.WarnLevel, text
	}
}
