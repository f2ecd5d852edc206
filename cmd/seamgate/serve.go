package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/internal/ident"
)

// shutdownTime is how long serve waits for its callers to acknowledge that it leaves.
const shutdownTime = 5 * time.Second

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve SERVICE --echo",
		Short: "Attach a service that answers each call with the request",
		Long: `Attach a service that answers each call with the request, until SIGTERM or SIGINT.
It stays attached through restarts of the gateway. On a signal it hands its callers
over, and they wait for a successor for up to the resume window.`,
		Example: `  seamgate serve echo --echo
  seamgate serve echo --echo --replace`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("expected one service name, and got %d arguments", len(args))
			}
			return ident.CheckName("service", args[0])
		},
	}
	echo := cmd.Flags().Bool("echo", false, "answer each call with the request")
	replace := cmd.Flags().Bool("replace", false, "if the name is held, take new work at once; the holder finishes and exits")
	standby := cmd.Flags().Bool("standby", false, "if the name is held, wait until the holder has finished or died")
	tuning := tuningFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !*echo {
			return usagef("say what the service does: give --echo")
		}
		var opts []client.ServeOption
		switch {
		case *replace && *standby:
			return usagef("--replace takes the name at once, and --standby waits for it: give one of them")
		case *replace:
			opts = append(opts, client.Replace())
		case *standby:
			opts = append(opts, client.Standby())
		}
		ctx, stop := untilSignal(cmd)
		defer stop()
		log, flush := commandLogger(cmd, zap.InfoLevel, "console")
		defer flush()
		c, err := client.Attach(ctx, runDir(cmd), append(tuning(), client.WithLogger(log))...)
		if err != nil {
			return err
		}
		defer c.Close()
		service, err := c.Serve(ctx, args[0], func(_ context.Context, msg []byte) ([]byte, error) { return msg, nil }, opts...)
		if ctx.Err() != nil && err != nil {
			return nil // stopped while it waited
		} else if err != nil {
			return err
		}
		log.Info("serving", zap.Stringer("target", ident.Target{Service: args[0], Node: c.Node()}))
		select {
		case <-ctx.Done():
		case <-service.Done():
		}
		grace, cancel := context.WithTimeout(context.Background(), shutdownTime)
		defer cancel()
		// Scripts stop a gateway and its services in any order, and expect status 0.
		if err := c.Shutdown(grace); err != nil {
			log.Warn("the handover is incomplete", zap.Error(err))
		}
		return nil
	}
	return cmd
}
