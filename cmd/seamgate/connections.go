package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/seamgate/seamgate/cmd/seamgate/internal/display"
)

func connectionsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "connections",
		Short: "List the forwarded and exposed connections",
		Long: `List this node's forwarded and exposed connections, the oldest first, with the node that
each has reached. Those of a route that was removed or changed are listed until they end.

SENT was read from the socket on this node, and RECEIVED was written to it.`,
		Example: `  seamgate connections
  seamgate connections --json | jq -r '.connections[] | select(.removed) | .id' | xargs -r seamgate cut`,
		Args: noArguments,
	}
	asJSON := jsonFlag(cmd)
	timeout := timeoutFlag(cmd, 10*time.Second)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, cancel := timeout.limit(cmd.Context())
		defer cancel()
		list, err := remote(cmd).Connections(ctx)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, list)
		}
		display.Connections(cmd.OutOrStdout(), list.Connections)
		return nil
	}
	return cmd
}
