package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/seamgate/seamgate/cmd/seamgate/internal/demo"
)

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Roll a cluster of three gateways under load, and show the result",
		Long: `Start three gateway processes on loopback with services under load. Upgrade them one at
a time, kill one, roll one back, upgrade a service, reboot a node, take two gateways over
and then kill them under a live TCP connection, and count what was lost, repeated or reordered.
The demo has a directory and ports of its own, and leaves nothing behind.`,
		Example: `  seamgate demo`,
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			executable, err := os.Executable()
			if err != nil {
				return fmt.Errorf("cannot find this program, to start gateways from it: %w", err)
			}
			ctx, stop := untilSignal(cmd)
			defer stop()
			return demo.Run(ctx, executable, cmd.OutOrStdout())
		},
	}
}

func janitorCommand() *cobra.Command {
	return &cobra.Command{
		Use:    demo.JanitorCommand,
		Hidden: true,
		Args:   noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return demo.Janitor(cmd.InOrStdin(), cmd.OutOrStdout())
		},
	}
}
