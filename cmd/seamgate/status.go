package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/seamgate/seamgate/cmd/seamgate/internal/display"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the node, its members, links, services and clients",
		Example: `  seamgate status
  seamgate status --json | jq -r '.links[] | "\(.node) \(.transport) \(.wire)"'`,
		Args: noArguments,
	}
	asJSON := jsonFlag(cmd)
	channels := cmd.Flags().Bool("channels", false, "list the channels too, and what each waits on")
	timeout := timeoutFlag(cmd, 10*time.Second)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, cancel := timeout.limit(cmd.Context())
		defer cancel()
		ask := remote(cmd).Status
		if *channels {
			ask = remote(cmd).StatusWithChannels
		}
		status, err := ask(ctx)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, status)
		}
		display.Status(cmd.OutOrStdout(), status)
		return nil
	}
	return cmd
}
