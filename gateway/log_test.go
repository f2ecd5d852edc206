package gateway_test

import (
	"sync"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"

	"github.com/seamgate/seamgate/gateway"
	"github.com/seamgate/seamgate/internal/logqueue"
	"github.com/seamgate/seamgate/internal/testbed"
	"github.com/seamgate/seamgate/internal/testwait"
)

// blockingLog holds every write while blocked is locked.
type blockingLog struct {
	zapcore.Core
	blocked *sync.RWMutex
}

func (l blockingLog) Check(e zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	return checked.AddCore(e, l)
}

func (l blockingLog) Write(e zapcore.Entry, fields []zapcore.Field) error {
	l.blocked.RLock()
	defer l.blocked.RUnlock()
	return l.Core.Write(e, fields)
}

func TestAProgramsBlockedLoggerHoldsUpNothing(t *testing.T) {
	t.Parallel()
	core, logs := observer.New(zap.DebugLevel)
	log := blockingLog{core, new(sync.RWMutex)}
	a := testbed.Start(t, "a", withHTTP)
	a.Stop()
	log.blocked.Lock()
	unblock := sync.OnceFunc(log.blocked.Unlock)
	defer unblock()
	var err error
	a.Gateway, err = gateway.Start(a.Config, zap.New(log))
	must(t, err)
	b := testbed.Start(t, "b", testbed.Join(a))
	a.Serve("near", testbed.Echo)
	fromB := b.Attach()
	wantAnswered(t, fromB, "near@a")

	for range logqueue.MaxLines {
		a.Log().Info("filling")
	}
	if inStatus, metric := a.Status().LogDroppedLines, scrape(t, a)["log_dropped_lines_total"]; inStatus == 0 || metric < float64(inStatus) {
		t.Errorf("status counts %d dropped lines, and the metric %v", inStatus, metric)
	}
	old := a.Gateway
	a.Gateway, err = gateway.Takeover(testbed.Context(t), a.Config, zap.New(log))
	must(t, err)
	testbed.Receive(t, old.Done())
	wantAnswered(t, fromB, "near@a")
	a.Stop()
	if logs.Len() != 0 {
		t.Fatal("the log was not blocked")
	}

	unblock()
	for _, message := range []string{"log lines were dropped", "gateway has been taken over", "gateway has stopped"} {
		testwait.Until(t, "the log has: "+message, func() bool { return logs.FilterMessageSnippet(message).Len() == 1 })
	}
}

func TestAProgramHasTheLinesOfStartAndCloseWhenTheyReturn(t *testing.T) {
	t.Parallel()
	a := testbed.Start(t, "a")
	if a.Logs.FilterMessage("gateway is ready").Len() != 1 {
		t.Error("Start has returned before its line")
	}
	a.Stop()
	if a.Logs.FilterMessage("gateway has stopped").Len() != 1 {
		t.Error("Close has returned before its line")
	}
}
