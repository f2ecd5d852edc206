package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/seamgate/seamgate/cmd/seamgate/internal/display"
	"github.com/seamgate/seamgate/internal/ident"
)

func oneNode(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("expected one node name, and got %d arguments", len(args))
	}
	return ident.CheckName("node", args[0])
}

func pingCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "ping NODE",
		Short:   "Show the round trip, transport and wire version to another gateway",
		Example: `  seamgate ping b`,
		Args:    oneNode,
	}
	asJSON := jsonFlag(cmd)
	timeout := timeoutFlag(cmd, 10*time.Second)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// The gateway keeps the timeout; this one is for a gateway that hangs.
		patience := 2 * *timeout
		ctx, cancel := patience.limit(cmd.Context())
		defer cancel()
		pong, err := remote(cmd).Ping(ctx, args[0], time.Duration(*timeout))
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, pong)
		}
		fmt.Fprintf(cmd.OutOrStdout(), "%s: %.0f µs over %s, wire %d\n", args[0], pong.RoundTripMicros, display.Text(pong.Transport), pong.Wire)
		return nil
	}
	return cmd
}

func forgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forget NODE",
		Short: "Drop a node that is gone for good",
		Long: `Drop a node that has left or died from this gateway's members, and stop looking for it.
Run it on each node, and take the node out of --join.`,
		Example: `  seamgate forget old-host`,
		Args:    oneNode,
	}
	timeout := timeoutFlag(cmd, 10*time.Second)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, cancel := timeout.limit(cmd.Context())
		defer cancel()
		return remote(cmd).Forget(ctx, args[0])
	}
	return cmd
}
