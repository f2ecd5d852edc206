package main

import (
	"os"
	"runtime"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/seamgate/seamgate/cmd/seamgate/internal/settings"
	"github.com/seamgate/seamgate/gateway"
)

func keepCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "keep",
		Short: "Keep forwarded connections open while their gateway is down",
		Long: `Run the keeper in the foreground. It holds copies of the gateway's forwarded and exposed
sockets, so that they outlive a stop, a crash or a new container, and the next gateway in
DIR goes on with them. No traffic passes through it. Start it before or after the gateway,
as the same user or as root. On SIGTERM or SIGINT it closes its copies and exits 0.`,
		Example: `  seamgate keep --dir /tmp/a &
  seamgate run --name a --dir /tmp/a --forward 127.0.0.1:6380=redis@b`,
		Args: noArguments,
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		log, flush := commandLogger(cmd, zap.InfoLevel, "")
		defer flush()
		ctx, stop := untilSignal(cmd)
		defer stop()
		runtime.GOMAXPROCS(1)
		return gateway.Keep(ctx, settings.Dir(runDir(cmd), os.Environ()), log)
	}
	return cmd
}
