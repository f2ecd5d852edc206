package main

import (
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/seamgate/seamgate/cmd/seamgate/internal/doctor"
	"github.com/seamgate/seamgate/cmd/seamgate/internal/settings"
	"github.com/seamgate/seamgate/internal/rundir"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say what this host can use, and how to mend the rest",
		Long: `Check the run directory, key, ports, keeper, limits, shared memory, RDMA, seeds and backends,
with the same settings as run. If a gateway runs in the directory, its problems are listed too.

It changes nothing, and connects only to the seeds, the exposed backends and the gateway's own addresses.
The exit status is 1 if any check fails; a warning or a note leaves it 0.`,
		Example: `  seamgate doctor
  seamgate doctor --config /etc/seamgate/seamgate.yaml
  seamgate doctor --json | jq '.findings[] | select(.level != "ok")'`,
		Args: noArguments,
	}
	cmd.Flags().SortFlags = false
	asJSON := jsonFlag(cmd)
	timeout := duration(5 * time.Second)
	cmd.Flags().Var(&timeout, "timeout", "wait this `DURATION` for each answer")
	loader := settings.NewLoader(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if timeout == 0 {
			return usagef("--timeout must be above 0, or a silent seed would hold up the report")
		}
		var report doctor.Report
		var outcome error
		s, err := loader.Load(os.Environ())
		if !cmd.Flags().Changed("dir") && runDir(cmd) == "" && s.Dir == rundir.Default() {
			s.Dir = rundir.Find()
		}
		if err != nil {
			report, outcome = doctor.BadSettings(err), usagef("a gateway would not start with these settings")
		} else if report = doctor.Examine(cmd.Context(), s.Config, time.Duration(timeout)); report.Count(doctor.Failure) > 0 {
			outcome = fmt.Errorf("%d of %d checks failed", report.Count(doctor.Failure), len(report.Findings))
		}
		for _, warning := range settings.Misspelt(os.Environ()) {
			report.Findings = append(report.Findings, doctor.Finding{Check: "settings", Level: doctor.Warning, Detail: warning, Remedy: "rename the variable"})
		}
		if !*asJSON {
			report.Write(cmd.OutOrStdout())
		} else if err := printJSON(cmd, report); err != nil {
			return err
		}
		return outcome
	}
	return cmd
}
