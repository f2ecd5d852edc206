package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"go.uber.org/zap"

	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/supervisor"
)

// askPIDTime bounds the wait for a gateway to name its process.
const askPIDTime = 5 * time.Second

// tellSystemd does nothing unless NOTIFY_SOCKET is set, which it leaves for a successor.
func tellSystemd(log *zap.Logger, mainPID int) {
	if _, err := daemon.SdNotify(false, fmt.Sprintf("MAINPID=%d\n%s", mainPID, daemon.SdNotifyReady)); err != nil {
		log.Warn("cannot notify systemd", zap.Error(err))
	}
}

// checkSupervision refuses to take the gateway in dir out of its unit. The gateway
// refuses that too, unless it is of release 0.1.0.
func checkSupervision(ctx context.Context, dir string) error {
	if _, err := os.Stat("/run/systemd/system"); err != nil || os.Getenv("NOTIFY_SOCKET") != "" {
		return nil //nolint:nilerr // systemd does not run here
	}
	ctx, cancel := context.WithTimeout(ctx, askPIDTime)
	defer cancel()
	// A socket's credentials would name the process that made it, which may be long gone.
	status, err := admin.Remote{Dir: dir}.Status(ctx)
	if err != nil || !runsGateway(status.PID) {
		return nil //nolint:nilerr // the takeover itself says what is wrong
	}
	if err := supervisor.CheckSuccessor(status.PID, os.Getpid()); err != nil {
		return fmt.Errorf("cannot take over the gateway in %s: %w", dir, err)
	}
	return nil
}

// runsGateway guards against the PID of a gateway in a container, which names
// another process here.
func runsGateway(pid int) bool {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return slices.Contains(strings.Split(string(line), "\x00"), "run")
}
