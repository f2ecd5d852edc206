package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/seamgate/seamgate/cmd/seamgate/internal/settings"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/rundir"
)

// runDir is empty if the user has named none. The library and a Remote then look for it.
func runDir(cmd *cobra.Command) string {
	var given string
	if flag := cmd.Flag("dir"); flag.Changed {
		given = flag.Value.String()
	}
	return settings.NamedDir(given, os.Environ())
}

// remote stays with the gateway that it finds now.
func remote(cmd *cobra.Command) admin.Remote {
	if dir := runDir(cmd); dir != "" {
		return admin.Remote{Dir: dir}
	}
	return admin.Remote{Dir: rundir.Find()}
}

func noArguments(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q: this command takes only flags, and a list is written with commas", args[0])
	}
	return nil
}

func oneTarget(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("expected one target, SERVICE or SERVICE@NODE, and got %d arguments", len(args))
	}
	_, err := ident.ParseTarget(args[0])
	return err
}

func jsonFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("json", false, "print JSON")
}

func printJSON[T any](cmd *cobra.Command, result T) error {
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}

// duration is a flag in the spelling of the settings.
type duration time.Duration

func timeoutFlag(cmd *cobra.Command, byDefault time.Duration) *duration {
	timeout := duration(byDefault)
	cmd.Flags().Var(&timeout, "timeout", "give up after this `DURATION`; 0 is never")
	return &timeout
}

func (d *duration) Type() string { return "duration" }

func (d *duration) String() string {
	if *d == 0 {
		return "0"
	}
	return time.Duration(*d).String()
}

func (d *duration) Set(text string) error {
	parsed, err := settings.ParseDuration(text)
	if parsed < 0 {
		return errors.New("it must not be negative")
	}
	*d = duration(parsed)
	return err
}

// limit ends ctx after d, unless that is zero.
func (d *duration) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	if *d == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, time.Duration(*d))
}

// size is a flag in the spelling of the settings.
type size int64

func (s *size) Type() string   { return "size" }
func (s *size) String() string { return strconv.FormatInt(int64(*s), 10) }

func (s *size) Set(text string) error {
	parsed, err := settings.ParseSize(text)
	*s = size(parsed)
	return err
}
