package main

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/seamgate/seamgate/cmd/seamgate/internal/display"
	"github.com/seamgate/seamgate/internal/admin"
)

// upgradeReportTime is what the gateway has, beyond --timeout, to say how it went.
const upgradeReportTime = 30 * time.Second

func upgradeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "upgrade [--binary PATH]",
		Short: "Replace the running gateway's binary, keeping its connections",
		Long: `Have the running gateway start PATH with its own flags, environment, directory and output,
and hand everything over to it. The binary first checks that no member or attached service
would be cut off. If anything fails before the handover, the old gateway carries on.

With no --binary it starts the binary that is running, even if that has been replaced or
deleted on disk. This applies the settings that a reload cannot.

A rollback is an upgrade to the older binary.`,
		Example: `  seamgate upgrade --binary /opt/seamgate/RELEASE/bin/seamgate --check
  seamgate upgrade --binary /opt/seamgate/RELEASE/bin/seamgate
  seamgate upgrade`,
		Args: noArguments,
	}
	var req admin.UpgradeRequest
	cmd.Flags().StringVar(&req.Binary, "binary", "", "the `PATH` of the new binary; by default, the one that is running")
	cmd.Flags().BoolVar(&req.Check, "check", false, "only say whether it would be safe")
	asJSON := jsonFlag(cmd)
	timeout := duration(30 * time.Second)
	cmd.Flags().Var(&timeout, "timeout", "kill a binary that is not ready after this `DURATION`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if !cmd.Flags().Changed("binary") {
			req.Binary = admin.RunningBinary
		} else if req.Binary == "" {
			return usagef("--binary is empty: name the new binary, or leave the flag out to keep the one that is running")
		}
		if req.Timeout = time.Duration(timeout); req.Timeout == 0 {
			return usagef("--timeout must be above 0, since no other takeover can start meanwhile")
		}
		if req.Binary, err = filepath.Abs(req.Binary); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), req.Timeout+upgradeReportTime)
		defer cancel()
		result, err := remote(cmd).Upgrade(ctx, req)
		if err != nil {
			return err
		}
		if result.Warning != "" {
			fmt.Fprintln(cmd.ErrOrStderr(), "warning:", display.Text(result.Warning))
		}
		if *asJSON {
			return printJSON(cmd, result)
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), display.Text(describeUpgrade(result)))
		return err
	}
	return cmd
}

func describeUpgrade(u admin.Upgrade) string {
	if !u.TakenOver {
		return fmt.Sprintf("it is safe to take node %s from release %s to %s; sockets to carry: %d", u.Node, u.FromRelease, u.ToRelease, u.Sockets)
	}
	return fmt.Sprintf("node %s went from release %s (process %d) to %s (process %d) in %.1f ms; sockets carried: %d",
		u.Node, u.FromRelease, u.FromPID, u.ToRelease, u.ToPID, u.PauseMillis, u.Sockets)
}
