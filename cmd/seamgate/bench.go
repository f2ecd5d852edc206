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
	oneWay := cmd.Flags().Bool("one-way", false, "send one-way messages, with at most --inflight of them not yet flushed")
	tuning := tuningFlags(cmd)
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
		c, err := client.Attach(ctx, runDir(cmd), tuning()...)
		if err != nil {
			return err
		}
		defer c.Close()
		options := bench.Options{Target: args[0], SizeBytes: int(sizeBytes), Inflight: *inflight, Duration: time.Duration(length), OneWay: *oneWay}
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
	unit, ways, timed := "calls", " each way", "round trip"
	if options.OneWay {
		unit, ways, timed = "messages", "", "each round"
	}
	fmt.Fprintf(w, "%-11s %d of %d bytes, %d in flight, %d errors\n", unit, r.Calls, options.SizeBytes, options.Inflight, r.Errors)
	fmt.Fprintf(w, "rate        %.0f %s/s, %.1f MiB/s%s\n", r.CallsPerSecond, unit, r.CallsPerSecond*float64(options.SizeBytes)/(1<<20), ways)
	fmt.Fprintf(w, "%s  p50 %.1f µs, p99 %.1f µs, max %.1f µs\n", timed, r.P50Micros, r.P99Micros, r.MaxMicros)
}

// tuningFlags adds the flags that bench and serve share, and returns what reads them.
func tuningFlags(cmd *cobra.Command) func() []client.Option {
	busyPoll := cmd.Flags().Bool("busy-poll", false, "poll in place of sleeping; give it to both bench and serve")
	relayOnly := cmd.Flags().Bool("relay-only", false, "make no direct link to a client on the same node")
	return func() (options []client.Option) {
		if *busyPoll {
			options = append(options, client.BusyPoll())
		}
		if *relayOnly {
			options = append(options, client.RelayOnly())
		}
		return options
	}
}
