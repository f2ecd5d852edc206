package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/seamgate/seamgate/gateway"
	"github.com/seamgate/seamgate/internal/pidone"
)

// resumeTime covers the rest of a takeover's pause, in which the channels resume.
const resumeTime = 500 * time.Millisecond

// exitStatus is another process's, to be passed on without a word.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func preflight(cmd *cobra.Command, config gateway.Config) error {
	if err := gateway.Preflight(cmd.Context(), config); err != nil {
		return err
	}
	_, err := fmt.Fprintln(cmd.OutOrStdout(), "the configuration is valid, and a takeover would be safe")
	return err
}

func startGateway(ctx context.Context, config gateway.Config, takeover bool, log *zap.Logger) (g *gateway.Gateway, err error) {
	if takeover {
		// A heap that grows from nothing would be collected several times within
		// the pause. The memory limit still applies.
		percent := debug.SetGCPercent(-1)
		g, err = gateway.Takeover(ctx, config, log)
		time.AfterFunc(resumeTime, func() {
			debug.SetGCPercent(percent)
			leaveCores()
		})
	} else {
		leaveCores()
		g, err = gateway.Start(config, log)
	}
	if err == nil {
		notifyWithin(readyNoticeTime, log, os.Getpid())
	}
	return g, err
}

// stopGateway stops g, or sees to what a takeover has left of this process.
func stopGateway(ctx context.Context, g *gateway.Gateway, log *zap.Logger) error {
	err := g.Close()
	next := g.Successor()
	switch {
	case next == nil:
		return err
	case next.Pipe != nil:
		log.Info("staying as PID 1, to pass on signals and the exit status")
		return exitStatus(pidone.Stay(ctx, next.Pipe))
	case next.Err == nil && next.PID != 0:
		// By default systemd listens only to the main process, so it must come from here.
		notifyWithin(lastNoticeTime, log, next.PID)
	}
	return errors.Join(err, next.Err)
}
