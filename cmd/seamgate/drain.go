package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/seamgate/seamgate/internal/admin"
)

const drainPollInterval = 50 * time.Millisecond

func drainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain",
		Short: "Take no new channels, and wait for the open ones to end",
		Long: `Have the gateway refuse new channels and connections, and wait until the open ones have ended.
It goes on refusing, also after a timeout, until --cancel, a restart or a takeover.`,
		Example: `  seamgate drain --timeout 10m && systemctl stop seamgate
  seamgate drain --cancel`,
		Args: noArguments,
	}
	undo := cmd.Flags().Bool("cancel", false, "take new channels again")
	timeout := timeoutFlag(cmd, 0)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, cancel := timeout.limit(cmd.Context())
		defer cancel()
		if *undo {
			_, err := remote(cmd).Drain(ctx, false)
			return err
		}
		open, err := remote(cmd).Drain(ctx, true)
		for err == nil && open.Channels+open.Sockets > 0 {
			var now admin.Drain
			time.Sleep(drainPollInterval)
			switch now, err = remote(cmd).Draining(ctx); {
			case ctx.Err() != nil:
				return fmt.Errorf("timed out after %s with %d channels and %d sockets open: the gateway refuses new ones until `seamgate drain --cancel`",
					timeout, open.Channels, open.Sockets)
			case err == nil && !now.Draining:
				return fmt.Errorf("the drain was cancelled, or the gateway replaced, with %d channels and %d sockets open", now.Channels, now.Sockets)
			}
			open = now
		}
		return err
	}
	return cmd
}
