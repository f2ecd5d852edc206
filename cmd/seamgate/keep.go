package main

import (
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/seamgate/seamgate/cmd/seamgate/internal/settings"
	"github.com/seamgate/seamgate/gateway"
	"github.com/seamgate/seamgate/internal/supervisor"
)

// keeperGCPercent trades a little time for memory: the keeper's live heap is tiny.
const keeperGCPercent = 25

func keepCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "keep",
		Short: "Keep forwarded connections open while their gateway is down",
		Long: `Run the keeper in the foreground. It holds copies of the gateway's forwarded and exposed
sockets, so that they outlive a stop, a crash or a new container, and the next gateway in
DIR goes on with them. No traffic passes through it. Start it before or after the gateway,
as the same user or as root. On SIGTERM or SIGINT it closes its copies and exits 0. It
ignores SIGHUP.

It finds DIR as run does. Of the gateway's file and variables it reads only dir, log-level
and log-format.`,
		Example: `  seamgate keep --dir /tmp/a &
  seamgate run --name a --dir /tmp/a --forward 127.0.0.1:6380=redis@b
  seamgate keep --config /etc/seamgate/seamgate.yaml`,
		Args: noArguments,
	}
	cmd.Flags().SortFlags = false
	loader := settings.NewKeeperLoader(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// A reload may be sent to every process of the name.
		signal.Ignore(syscall.SIGHUP)
		ctx, stop := untilSignal(cmd)
		defer stop()
		s, err := loader.Load(os.Environ())
		if err != nil {
			return usageError{err}
		}
		log, flush := commandLogger(cmd, s.LogLevel, s.LogFormat)
		defer flush()
		for _, warning := range settings.Misspelt(os.Environ()) {
			log.Warn(warning)
		}
		supervisor.AbortOnCrash()
		runtime.GOMAXPROCS(1)
		debug.SetGCPercent(keeperGCPercent)
		return gateway.Keep(ctx, s.Dir, log)
	}
	return cmd
}
