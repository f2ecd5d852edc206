package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/fabric/rc"
	"github.com/seamgate/seamgate/internal/release"
	"github.com/seamgate/seamgate/negotiate"
)

// build is what `seamgate version --json` prints.
type build struct {
	Release    string          `json:"release"`
	Wire       negotiate.Range `json:"wire"`
	Transports []string        `json:"transports"`
}

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the release, wire range and transports of this binary",
		Example: `  seamgate version --json | jq .wire.max`,
		Args:    noArguments,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		b := build{Release: release.Version(), Wire: negotiate.Supported()}
		for _, transport := range fabric.Transports() {
			if transport != fabric.RC || rc.Built() {
				b.Transports = append(b.Transports, string(transport))
			}
		}
		if *asJSON {
			return printJSON(cmd, b)
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "seamgate %s, wire %s, transports %s\n", b.Release, b.Wire, strings.Join(b.Transports, ","))
		return err
	}
	return cmd
}
