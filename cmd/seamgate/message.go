package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/seamgate/seamgate/client"
)

func callCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "call TARGET",
		Short: "Call a service with standard input, and print the reply unchanged",
		Example: `  echo hello | seamgate call echo@b
  seamgate call blocks@b --timeout 5s <request.bin >reply.bin`,
	}
	return withMessage(cmd, func(ctx context.Context, c *client.Client, target string, msg []byte) error {
		reply, err := c.Call(ctx, target, msg)
		if err == nil {
			_, err = cmd.OutOrStdout().Write(reply)
		}
		return err
	})
}

func sendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "send TARGET",
		Short:   "Send standard input as a one-way message, and wait until it is handled",
		Example: `  echo hello | seamgate send events@b --timeout 5s`,
	}
	return withMessage(cmd, func(ctx context.Context, c *client.Client, target string, msg []byte) error {
		if err := c.Send(ctx, target, msg); err != nil {
			return err
		}
		return c.Flush(ctx)
	})
}

// withMessage makes cmd read standard input as one message, attach, and deliver it.
func withMessage(cmd *cobra.Command, deliver func(ctx context.Context, c *client.Client, target string, msg []byte) error) *cobra.Command {
	timeout := timeoutFlag(cmd, 0)
	cmd.Args = oneTarget
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		msg, err := io.ReadAll(io.LimitReader(cmd.InOrStdin(), client.MaxMessageBytes+1))
		if err != nil {
			return fmt.Errorf("reading the message: %w", err)
		}
		if len(msg) > client.MaxMessageBytes {
			return fmt.Errorf("%w: a message holds at most %d MiB, so nothing was sent; split the input, or stream it through --forward",
				client.ErrTooLarge, client.MaxMessageBytes>>20)
		}
		ctx, stop := untilSignal(cmd)
		defer stop()
		ctx, cancel := timeout.limit(ctx)
		defer cancel()
		c, err := client.Attach(ctx, runDir(cmd))
		if err != nil {
			return err
		}
		defer c.Close()
		return deliver(ctx, c, args[0], msg)
	}
	return cmd
}
