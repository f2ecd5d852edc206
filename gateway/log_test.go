package gateway_test

import (
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/gateway"
	"github.com/seamgate/seamgate/internal/control"
	"github.com/seamgate/seamgate/internal/testbed"
	"github.com/seamgate/seamgate/internal/testwait"
)

// blockingLog holds every writer while it is blocked.
type blockingLog struct {
	zapcore.LevelEnabler
	blocked  atomic.Bool
	released chan struct{}
	waiting  sync.Map // by message
}

func (l *blockingLog) With([]zapcore.Field) zapcore.Core { return l }
func (*blockingLog) Sync() error                         { return nil }

func (l *blockingLog) Check(e zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	return checked.AddCore(e, l)
}

func (l *blockingLog) Write(e zapcore.Entry, _ []zapcore.Field) error {
	if l.blocked.Load() {
		l.waiting.Store(e.Message, true)
		<-l.released
	}
	return nil
}

func TestABlockedLogHoldsNoLockThatTheRelayNeeds(t *testing.T) {
	t.Parallel()
	key, log := keyed(t), &blockingLog{LevelEnabler: zap.DebugLevel, released: make(chan struct{})}
	a := testbed.Start(t, "a", key, limiting("vault"))
	a.Stop()
	var err error
	a.Gateway, err = gateway.Start(a.Config, zap.New(log))
	must(t, err)
	b, c := testbed.Start(t, "b", key, testbed.Join(a)), testbed.Start(t, "c", key, testbed.Join(a))
	a.Serve("near", testbed.Echo)
	b.Serve("far", testbed.Echo)
	fromB, leaver, joiner := b.Attach(), serving(oldClient(t, a), "old"), oldClient(t, a)
	wantAnswered(t, fromB, "near@a")
	wantAnswered(t, c.Attach(), "near@a")

	log.blocked.Store(true)
	defer close(log.released)
	for _, step := range []struct {
		message string
		cause   func()
	}{
		{"service has attached", func() { joiner.send(control.ServiceFrame(compat.Offer, "new", "")) }},
		{"services have detached", leaver.detach},
		{"a node asked for a service that --allow keeps from it", func() { wantTurnedDown(t, fromB, "vault@a", "--allow") }},
		{"link is down", c.Stop},
		{"node is gone", func() {}},
	} {
		step.cause()
		testwait.Until(t, "the log holds up: "+step.message, func() bool {
			_, waits := log.waiting.Load(step.message)
			return waits
		})
		// New clients, so that each call needs a new path.
		wantAnswered(t, a.Attach(), "far@b")
		wantAnswered(t, b.Attach(), "near@a")
		wantAnswered(t, a.Attach(), "near")
	}
}
