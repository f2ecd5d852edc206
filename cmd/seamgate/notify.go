package main

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/internal/bounded"
)

const (
	// readyNoticeTime is short, since the notice still goes out later.
	readyNoticeTime = time.Second
	// lastNoticeTime is longer: without the notice, systemd takes this process's exit for the unit's.
	lastNoticeTime = 5 * time.Second
)

// notifying keeps a notice that is late from passing the next.
var notifying sync.Mutex

// notifyWithin is tellSystemd for a socket that may be full, where a write waits without end.
func notifyWithin(limit time.Duration, log *zap.Logger, mainPID int) {
	if err := bounded.Do(context.Background(), limit, "NOTIFY_SOCKET", func() error {
		notifying.Lock()
		defer notifying.Unlock()
		tellSystemd(log, mainPID)
		return nil
	}); err != nil {
		log.Warn("systemd does not take the gateway's notice", zap.Duration("waited", limit))
	}
}
