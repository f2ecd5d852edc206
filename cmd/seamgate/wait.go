package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/ident"
)

func waitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait",
		Short: "Wait until the gateway is ready, with its peers and services",
		Long: `Wait until the gateway is ready: the gate between two nodes of a roll.
It keeps trying while no gateway runs, and on failure says what is still missing.`,
		Example: `  seamgate wait
  seamgate wait --members 5 --services blocks,index --settled --healthy --timeout 2m
  seamgate wait --keeper && systemctl restart seamgate`,
		Args: noArguments,
	}
	var gate admin.Gate
	cmd.Flags().IntVar(&gate.Members, "members", 0, "at least `N` nodes, this one included, are alive with no problem")
	cmd.Flags().StringSliceVar(&gate.Services, "services", nil, "the services `A,B` are attached or exposed")
	cmd.Flags().BoolVar(&gate.Settled, "settled", false, "no channel on this node is waiting to resume")
	cmd.Flags().BoolVar(&gate.Keeper, "keeper", false, "a keeper holds every forwarded and exposed connection, so that a restart keeps them")
	healthy := cmd.Flags().Bool("healthy", false, "this node is ready and not draining, links with every live member, and each exposed backend answers")
	timeout := timeoutFlag(cmd, time.Minute)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if gate.Members < 0 {
			return usagef("--members must not be negative")
		}
		for i, service := range gate.Services {
			gate.Services[i] = strings.TrimSpace(service)
			if err := ident.CheckName("service", gate.Services[i]); err != nil {
				return usagef("--services takes names of services on this node: %w", err)
			}
		}
		ctx, cancel := timeout.limit(cmd.Context())
		defer cancel()
		// With no directory named, each try looks for it again.
		gateway := admin.Remote{Dir: runDir(cmd)}
		wait := gateway.Wait
		if *healthy {
			wait = gateway.WaitHealthy
		}
		_, err := wait(ctx, gate.Check)
		if err != nil && ctx.Err() != nil {
			return fmt.Errorf("timed out after %s: %w", timeout, err)
		}
		return err
	}
	return cmd
}
