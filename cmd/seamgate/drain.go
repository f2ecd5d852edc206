package main

import (
	"context"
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
It goes on refusing, also after a timeout, until --cancel, a restart or a takeover.

With --cut-after, what is still open by then is reset at both ends: connections, and the
channels of services that cross the gateway. This command must still be running for that.`,
		Example: `  seamgate drain --timeout 10m && systemctl stop seamgate
  seamgate drain --cut-after 30s
  seamgate drain --cancel`,
		Args: noArguments,
	}
	undo := cmd.Flags().Bool("cancel", false, "take new channels again")
	var cutAfter duration
	cmd.Flags().Var(&cutAfter, "cut-after", "cut what is still open after this `DURATION`; 0 is at once")
	timeout := timeoutFlag(cmd, 0)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cutting := cmd.Flags().Changed("cut-after")
		switch {
		case cutting && *undo:
			return usagef("--cut-after contradicts --cancel: give one of the two")
		case cutting && *timeout != 0 && *timeout <= cutAfter:
			return usagef("--timeout %s would end the command before --cut-after %s: make it longer, or leave it out", timeout, &cutAfter)
		}
		ctx, cancel := timeout.limit(cmd.Context())
		defer cancel()
		if *undo {
			_, err := remote(cmd).Drain(ctx, false)
			return err
		}
		if cutting {
			// This cuts nothing. A gateway that is too old to cut says so before it drains.
			if _, err := remote(cmd).Cut(ctx, admin.CutRequest{}); err != nil {
				return err
			}
		}
		cutAt := time.Now().Add(time.Duration(cutAfter))
		open, err := remote(cmd).Drain(ctx, true)
		for err == nil && open.Channels+open.Sockets > 0 {
			var now admin.Drain
			if cutting && !time.Now().Before(cutAt) {
				// Again at each turn, for a channel that had no path and has resumed since.
				if err := cutRest(ctx, cmd); err != nil && ctx.Err() == nil {
					return err
				}
			}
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

func cutRest(ctx context.Context, cmd *cobra.Command) error {
	cut, err := remote(cmd).Cut(ctx, admin.CutRequest{Drained: true})
	open := 0
	for _, c := range cut.Connections {
		if c.State != admin.Closing {
			open++
		}
	}
	if open+cut.Channels > 0 {
		fmt.Fprintf(cmd.OutOrStdout(), "cut %s and %s\n", counted(open, "connection"), counted(cut.Channels, "other channel"))
	}
	return err
}
