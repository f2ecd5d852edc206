package main

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/seamgate/seamgate/cmd/seamgate/internal/settings"
	"github.com/seamgate/seamgate/gateway"
	"github.com/seamgate/seamgate/internal/supervisor"
)

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run a gateway in the foreground",
		Long: `Run a gateway in the foreground. On SIGTERM or SIGINT it leaves the cluster and exits 0.
On SIGHUP it reads its configuration and keys again, as for the reload command.

Each setting is also a key in the file given with --config, and a variable:
--resume-window is SEAMGATE_RESUME_WINDOW. Flags win, then variables, then the file.`,
		Example: `  seamgate run --name a --dir /tmp/a --expose redis=127.0.0.1:6379
  seamgate run --name b --dir /tmp/b --listen 127.0.0.1:7471 --join 127.0.0.1:7470 \
      --forward 127.0.0.1:6380=redis@a
  seamgate run --config /etc/seamgate/seamgate.yaml --check`,
		Args: noArguments,
	}
	cmd.Flags().SortFlags = false
	check := cmd.Flags().Bool("check", false, "validate the configuration, and exit")
	takeover := cmd.Flags().Bool("takeover", false, "replace the gateway that runs in DIR, keeping its connections")
	loader := settings.NewLoader(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s, err := loader.Load(os.Environ())
		level := zap.NewAtomicLevelAt(s.LogLevel)
		log, flush := commandLogger(cmd, level, s.LogFormat)
		defer flush()
		for _, warning := range settings.Misspelt(os.Environ()) {
			log.Warn(warning)
		}
		if err != nil {
			return usageError{err}
		}
		if *check {
			for _, warning := range s.Warnings() {
				log.Warn(warning)
			}
		}
		if *takeover {
			if err := checkSupervision(cmd.Context(), s.Dir); err != nil {
				return err
			}
		}
		if *check && *takeover {
			return preflight(cmd, s.Config)
		}
		if *check {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "the configuration is valid")
			return err
		}
		return runGateway(cmd, s.Config, *takeover, log, &reloader{loader: loader, running: s, level: level, log: log})
	}
	return cmd
}

func runGateway(cmd *cobra.Command, config gateway.Config, takeover bool, log *zap.Logger, reloads *reloader) error {
	supervisor.AbortOnCrash()
	// Signals are caught before the start, so that an early one is a clean stop too.
	ctx, stop := untilSignal(cmd)
	defer stop()
	reloads.catch()

	g, err := startGateway(ctx, config, takeover, log)
	if err != nil {
		return err
	}
	// Garbage counts toward --memory too. GOMEMLIMIT is the operator's own word on that.
	if os.Getenv("GOMEMLIMIT") == "" {
		g.LimitHeap(func(limitBytes int64) { debug.SetMemoryLimit(limitBytes) })
	}
	go reloads.serve(g)
	select {
	case <-ctx.Done():
	case <-g.Done():
	}
	return stopGateway(ctx, g, log)
}

// leaveCores keeps the gateway to half of the host's cores, unless GOMAXPROCS
// says otherwise. Threads beyond that mostly wake each other, and push aside the
// services whose messages they wait for.
func leaveCores() {
	if half := max(runtime.NumCPU()/2, 1); os.Getenv("GOMAXPROCS") == "" && half < runtime.GOMAXPROCS(0) {
		runtime.GOMAXPROCS(half)
	}
}
