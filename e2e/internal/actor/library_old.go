//go:build release0.1.0

package main

import (
	"context"
	"errors"
	"net"

	"github.com/seamgate/seamgate/client"
)

func serve(c *client.Client, mode string, handler client.Handler) (net.Listener, error) {
	if mode != "plain" {
		return nil, errors.New("this library has no " + mode)
	}
	if err := c.Handle(serviceName, handler); err != nil {
		return nil, err
	}
	return c.Listen(serviceName)
}

func shutdown(*client.Client) error { return errors.New("this library has no Shutdown") }

func withMetadata(ctx context.Context) context.Context { return ctx }

func origin(context.Context) string { return "" }

func handlerFailure() error { return errors.New("the disk is full") }

func matches(err error) []string {
	if errors.Is(err, client.ErrOutcomeUnknown) {
		return []string{"ErrOutcomeUnknown"}
	}
	return nil
}
