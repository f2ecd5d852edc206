package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/seamgate/seamgate/cmd/seamgate/internal/display"
	"github.com/seamgate/seamgate/cmd/seamgate/internal/settings"
	"github.com/seamgate/seamgate/gateway"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/bounded"
)

func reloadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reload",
		Short: "Have the gateway read its configuration and keys again",
		Long: `Have the gateway read its configuration file and its key file again, as SIGHUP does.

The keys, --join, --allow, --peer-releases, --log-level, --forward, --expose, --health,
--health-interval, --cut-unhealthy and --proxy-protocol change at once. Open connections
keep their route. Any other change is named, and waits for a takeover.

If either file has a mistake, a new port is busy or a client holds a name that is to be
exposed, the command fails and nothing changes. The gateway's flags and variables still
win over the file.`,
		Example: `  seamgate keygen >>cluster.key && seamgate reload
  seamgate reload --json | jq -e '.needs_takeover == []'`,
		Args: noArguments,
	}
	asJSON := jsonFlag(cmd)
	timeout := timeoutFlag(cmd, 30*time.Second)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, cancel := timeout.limit(cmd.Context())
		defer cancel()
		report, err := remote(cmd).Reload(ctx)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, report)
		}
		printReload(cmd.OutOrStdout(), report)
		for _, warning := range report.Warnings {
			fmt.Fprintln(cmd.ErrOrStderr(), "warning:", display.Text(warning))
		}
		return nil
	}
	return cmd
}

func printReload(w io.Writer, r admin.Reload) {
	line := func(label string, items []string) {
		if len(items) > 0 {
			fmt.Fprintf(w, "%s: %s\n", label, display.Text(strings.Join(items, ", ")))
		}
	}
	if len(r.Applied) == 0 && !r.KeysChanged {
		fmt.Fprintln(w, "no running setting has changed")
	}
	line("applied", r.Applied)
	if r.KeysChanged {
		line("keys now held, the first in use", r.Keys)
	}
	line("needs a takeover (`seamgate upgrade`, or `seamgate run --takeover`)", r.NeedsTakeover)
	line("needs a restart", r.NeedsRestart)
}

// loadTime bounds the reading of the settings, whose file system may hang. It is above
// the gateway's own bound for the key file, so that the right file is blamed.
const loadTime = 6 * time.Second

// reloader reads a running gateway's settings again, one reload at a time.
type reloader struct {
	loader  *settings.Loader
	running settings.Settings
	level   zap.AtomicLevel
	log     *zap.Logger
	hangups chan os.Signal
}

// catch comes before the gateway's start, so that an early SIGHUP does not end it.
func (r *reloader) catch() {
	r.hangups = make(chan os.Signal, 1)
	signal.Notify(r.hangups, syscall.SIGHUP)
}

// serve returns when g has stopped.
func (r *reloader) serve(g *gateway.Gateway) {
	for {
		select {
		case <-r.hangups:
			_, _ = r.reload(g) // the log has the outcome
		case answer := <-g.ReloadRequests():
			answer(r.reload(g))
		case <-g.Done():
			return
		}
	}
}

func (r *reloader) reload(g *gateway.Gateway) (admin.Reload, error) {
	var report admin.Reload
	loaded, err := bounded.Call(context.Background(), loadTime, "the configuration file", func() (settings.Settings, error) { return r.loader.Load(os.Environ()) }, nil)
	if err == nil {
		report, err = g.ReconfigureAll(loaded.Config)
	}
	if err != nil {
		r.log.Error("a reload failed, and nothing has changed", zap.Error(err))
		return admin.Reload{}, fmt.Errorf("%w\nnothing has changed: mend that, and reload again", err)
	}
	r.running = r.running.Reloaded(loaded, &report)
	g.SetPending(report)
	r.level.SetLevel(r.running.LogLevel)
	r.log.Info("reloaded", zap.Strings("applied", report.Applied), zap.Strings("keys", report.Keys))
	if len(report.NeedsTakeover)+len(report.NeedsRestart) > 0 {
		r.log.Warn("some changes are not in force yet", zap.Strings("needs_takeover", report.NeedsTakeover), zap.Strings("needs_restart", report.NeedsRestart))
	}
	for _, warning := range report.Warnings {
		r.log.Warn("the configuration needs attention", zap.String("problem", warning))
	}
	return report, nil
}
