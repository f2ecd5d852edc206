package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/seamgate/seamgate/internal/keyring"
)

func keygenCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "keygen",
		Short:   "Print a new cluster key, as a line for --key-file",
		Example: `  (umask 077; seamgate keygen >cluster.key)`,
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), keyring.Generate())
			return err
		},
	}
}
