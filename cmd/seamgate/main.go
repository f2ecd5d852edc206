package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/seamgate/seamgate/cmd/seamgate/internal/display"
	"github.com/seamgate/seamgate/cmd/seamgate/internal/settings"
	"github.com/seamgate/seamgate/internal/release"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

func main() { os.Exit(execute(newRoot())) }

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "seamgate",
		Short: "A messaging gateway that is upgraded one node at a time, under load",
		Example: `  seamgate demo
  seamgate run --name a &
  seamgate serve echo --echo &
  seamgate wait --services echo && echo hello | seamgate call echo@a`,
		Version:       release.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().String("dir", settings.Dir("", os.Environ()), "the gateway's run directory `DIR`; also SEAMGATE_DIR")
	root.AddCommand(
		runCommand(), keepCommand(), waitCommand(), statusCommand(), servicesCommand(), pingCommand(), forgetCommand(),
		upgradeCommand(), drainCommand(), reloadCommand(), connectionsCommand(), cutCommand(),
		serveCommand(), callCommand(), sendCommand(), benchCommand(),
		demoCommand(), janitorCommand(), doctorCommand(), keygenCommand(), versionCommand(),
	)
	addCompletions(root)
	return root
}

// execute returns the exit status. An error that comes before the command has
// begun is about its flags or arguments.
func execute(root *cobra.Command) int {
	begun := false
	root.PersistentPreRun = func(*cobra.Command, []string) { begun = true }
	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	lines := strings.Split(strings.TrimSpace(strings.ReplaceAll(err.Error(), "\t", "  ")), "\n")
	for i, line := range lines {
		lines[i] = display.Text(line)
	}
	fmt.Fprintf(root.ErrOrStderr(), "%s: %s\n", cmd.CommandPath(), strings.Join(lines, "\n  "))
	if !begun {
		fmt.Fprintf(root.ErrOrStderr(), "See `%s --help`.\n", cmd.CommandPath())
	}
	if !begun || errors.As(err, new(usageError)) {
		return exitUsage
	}
	return exitFailed
}

// usageError is a mistake in the command line or the configuration.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// untilSignal returns a context that ends on SIGINT or SIGTERM. A second signal
// has its ordinary effect, for when stopping takes too long.
func untilSignal(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
