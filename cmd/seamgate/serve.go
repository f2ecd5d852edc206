package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/internal/ident"
)

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve SERVICE --echo",
		Short: "Attach a service that answers each call with the request",
		Long: `Attach a service that answers each call with the request, until SIGTERM or SIGINT.
It stays attached through restarts of the gateway.`,
		Example: `  seamgate serve echo --echo`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("expected one service name, and got %d arguments", len(args))
			}
			return ident.CheckName("service", args[0])
		},
	}
	echo := cmd.Flags().Bool("echo", false, "answer each call with the request")
	tuning := tuningFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !*echo {
			return usagef("say what the service does: give --echo")
		}
		ctx, stop := untilSignal(cmd)
		defer stop()
		log := newLogger(cmd.ErrOrStderr(), zap.InfoLevel, "console")
		c, err := client.Attach(ctx, runDir(cmd), append(tuning(), client.WithLogger(log))...)
		if err != nil {
			return err
		}
		defer c.Close()
		if err := c.Handle(args[0], func(_ context.Context, msg []byte) ([]byte, error) { return msg, nil }); err != nil {
			return err
		}
		log.Info("serving", zap.Stringer("target", ident.Target{Service: args[0], Node: c.Node()}))
		<-ctx.Done()
		return nil
	}
	return cmd
}
