package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/internal/bench"
)

// These keep a slip of the finger from using up the host's memory.
const (
	maxBenchInflight      = 1 << 16
	maxBenchInflightBytes = 4 << 30
)

func benchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bench TARGET",
		Short: "Measure calls to an echo service, and check the replies",
		Example: `  seamgate bench echo@b
  seamgate bench echo@b --size 4KiB --inflight 64 --duration 10s --json`,
		Args: oneTarget,
	}
	sizeBytes, length := size(64), duration(5*time.Second)
	cmd.Flags().Var(&sizeBytes, "size", "`BYTES` in each request, such as 64 or 4KiB")
	cmd.Flags().Var(&length, "duration", "`DURATION` of the run")
	inflight := cmd.Flags().Int("inflight", 1, "keep `N` calls under way at once")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case sizeBytes > client.MaxMessageBytes:
			return usagef("--size: a message holds at most %dMiB", client.MaxMessageBytes>>20)
		case *inflight < 1 || *inflight > maxBenchInflight:
			return usagef("--inflight: use 1 to %d", maxBenchInflight)
		case int64(sizeBytes)*int64(*inflight) > maxBenchInflightBytes:
			return usagef("--size times --inflight is over %dGiB: lower one of them", maxBenchInflightBytes>>30)
		case length == 0:
			return usagef("--duration must be more than 0")
		}
		ctx, stop := untilSignal(cmd)
		defer stop()
		c, err := client.Attach(ctx, runDir(cmd))
		if err != nil {
			return err
		}
		defer c.Close()
		options := bench.Options{Target: args[0], SizeBytes: int(sizeBytes), Inflight: *inflight, Duration: time.Duration(length)}
		result, failure := bench.Run(ctx, c, options)
		if *asJSON {
			err = printJSON(cmd, result)
		} else if result.Calls > 0 {
			printBench(cmd, options, result)
		}
		if failure != nil {
			return fmt.Errorf("%d of %d calls failed: %w", result.Errors, result.Errors+result.Calls, failure)
		}
		return err
	}
	return cmd
}

func printBench(cmd *cobra.Command, options bench.Options, r bench.Result) {
	w := cmd.OutOrStdout()
	fmt.Fprintf(w, "calls       %d of %d bytes, %d in flight, %d errors\n", r.Calls, options.SizeBytes, options.Inflight, r.Errors)
	fmt.Fprintf(w, "rate        %.0f calls/s, %.1f MiB/s each way\n", r.CallsPerSecond, r.CallsPerSecond*float64(options.SizeBytes)/(1<<20))
	fmt.Fprintf(w, "round trip  p50 %.1f µs, p99 %.1f µs, max %.1f µs\n", r.P50Micros, r.P99Micros, r.MaxMicros)
}
