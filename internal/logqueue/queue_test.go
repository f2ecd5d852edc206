package logqueue

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// pipe is a log's destination. While full is open, writes wait for it to close.
type pipe struct {
	full  chan struct{}
	err   error
	lines []string
}

func (p *pipe) Write(line []byte) (int, error) {
	if p.full != nil {
		<-p.full
	}
	if p.err != nil {
		return 0, p.err
	}
	p.lines = append(p.lines, strings.TrimSpace(string(line)))
	return len(line), nil
}

func (p *pipe) core() zapcore.Core {
	layout := zapcore.EncoderConfig{MessageKey: "msg", NameKey: "name", ConsoleSeparator: " "}
	return zapcore.NewCore(zapcore.NewConsoleEncoder(layout), zapcore.AddSync(p), zap.InfoLevel)
}

func (p *pipe) want(t *testing.T, lines ...string) {
	t.Helper()
	if !slices.Equal(p.lines, lines) {
		t.Fatalf("the log has %d lines, beginning %q; want %d, beginning %q", len(p.lines), p.lines[:min(len(p.lines), 4)], len(lines), lines[:min(len(lines), 4)])
	}
}

func TestAFullQueueKeepsTheNewestLinesAndReportsTheGapInItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &pipe{full: make(chan struct{})}
		log, q := Wrap(zap.New(p.core()))
		log.Info("first")
		synctest.Wait()
		want := []string{"first", droppedMessage + ` {"lines": 5}`}
		for i := range MaxLines + 5 {
			if log.Info(fmt.Sprint(i)); i >= 5 {
				want = append(want, fmt.Sprint(i))
			}
		}
		q.Flush()
		if q.Dropped() != 5 || q.Stalled() != FlushTime {
			t.Fatalf("%d dropped, stalled for %v", q.Dropped(), q.Stalled())
		}
		close(p.full)
		q.Flush()
		p.want(t, want...)
		if q.Stalled() != 0 {
			t.Errorf("stalled for %v with nothing to write", q.Stalled())
		}
	})
}

func TestLinesWhoseWriteFailsAreCountedAndReportedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &pipe{err: syscall.ENOSPC}
		log, q := Wrap(zap.New(p.core()))
		log.Info("a")
		log.Info("b")
		q.Flush()
		p.err = nil
		log.Info("c")
		log.Info("d")
		q.Flush()
		p.want(t, "c", droppedMessage+` {"lines": 2}`, "d")
		if q.Dropped() != 2 {
			t.Errorf("%d dropped", q.Dropped())
		}
	})
}

func TestALineHasTheValuesOfTheMomentItWasLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &pipe{full: make(chan struct{})}
		log, q := Wrap(zap.New(p.core()))
		log.Info("first")
		names, text := []string{"a", "b"}, new(strings.Builder)
		text.WriteString("then")
		log.Named("part").With(zap.Int("n", 1)).Info("second", zap.Strings("names", names), zap.Stringer("text", text), zap.Error(errors.New("why")))
		names[0] = "changed"
		text.Reset()
		close(p.full)
		q.Flush()
		p.want(t, "first", `part second {"n": 1, "names": ["a","b"], "text": "then", "error": "why"}`)
	})
}

func TestLinesThatTheLoggerLeavesOutTakeNoRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &pipe{full: make(chan struct{})}
		log, q := Wrap(zap.New(zapcore.NewSamplerWithOptions(p.core(), time.Second, 2, 0)))
		for range 2 * MaxLines {
			log.Debug("below the level")
			log.Info("sampled")
		}
		close(p.full)
		q.Flush()
		p.want(t, "sampled", "sampled")
	})
}

func TestALoggerGetsOneQueue(t *testing.T) {
	log, first := Wrap(zap.New(new(pipe).core()))
	if _, second := Wrap(log.Named("part").With(zap.Int("n", 1))); second != first {
		t.Error("it has got a second")
	}
}
