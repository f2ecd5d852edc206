package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/seamgate/seamgate/cmd/seamgate/internal/display"
)

func servicesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "services",
		Short: "Show every node's services, their health, and which nodes are draining",
		Long: `Show every node's services, as far as this gateway has heard of them.
A target of any node, SERVICE@*, goes to those that are fit on a node that is up.`,
		Example: `  seamgate services
  seamgate services --json | jq -r '.nodes[] | select(any(.services[]; .service == "pg" and .state == "fit")) | .node'`,
		Args: noArguments,
	}
	asJSON := jsonFlag(cmd)
	timeout := timeoutFlag(cmd, 10*time.Second)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, cancel := timeout.limit(cmd.Context())
		defer cancel()
		services, err := remote(cmd).Services(ctx)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, services)
		}
		display.Services(cmd.OutOrStdout(), services)
		return nil
	}
	return cmd
}
