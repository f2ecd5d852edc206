package membership

import (
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

func TestMemberlistsLevelsAreMapped(t *testing.T) {
	for line, want := range map[string]zapcore.Level{
		"[DEBUG] memberlist: x\n": zap.DebugLevel, "[INFO] memberlist: x\n": zap.InfoLevel,
		"[WARN] memberlist: x\n": zap.WarnLevel, "[ERR] memberlist: x\n": zap.WarnLevel, "Err: x\n": zap.WarnLevel,
	} {
		if level, text := classify(line); level != want || text != "x" {
			t.Errorf("%q: %v %q", line, level, text)
		}
	}
	if level, _ := classify("[WARN] memberlist: Got ping for unexpected node 'a'"); level != zap.DebugLevel {
		t.Errorf("a probe of an earlier boot is logged at %v", level)
	}
}

func TestSuppressedLinesAreCountedForEachLevel(t *testing.T) {
	l, now := newLimitedLog(t.Context(), zap.NewNop()), time.Now()
	for i := range logBurst + 7 {
		if _, ok := l.limiter.Allow(zap.DebugLevel, now); ok != (i < logBurst) {
			t.Fatalf("line %d allowed: %v", i, ok)
		}
	}
	if _, ok := l.limiter.Allow(zap.WarnLevel, now); !ok {
		t.Error("debugging lines crowded out a warning")
	}
	if suppressed, ok := l.limiter.Allow(zap.DebugLevel, now.Add(logRefill)); !ok || suppressed != 7 {
		t.Errorf("after the refill: %d suppressed, allowed %v", suppressed, ok)
	}
}
