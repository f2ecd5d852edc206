//go:build !release0.1.0

package main

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/e2e/internal/journal"
)

const failureCode = 7

func serve(c *client.Client, mode string, handler client.Handler) (net.Listener, error) {
	options := map[string][]client.ServeOption{"standby": {client.Standby()}, "replace": {client.Replace()}}[mode]
	s, err := c.Serve(context.Background(), serviceName, handler, options...)
	if err != nil {
		return nil, err
	}
	go func() {
		<-s.Done()
		noteResult(journal.GaveUp, s.Err())
	}()
	return c.ListenContext(context.Background(), serviceName, options...)
}

func shutdown(c *client.Client) error { return c.Shutdown(context.Background()) }

func withMetadata(ctx context.Context) context.Context {
	return client.WithMetadata(ctx, "trace", "yes")
}

// origin says what a handler can learn of its caller.
func origin(ctx context.Context) string {
	caller := client.CallerOf(ctx)
	return fmt.Sprintf("node=%s instance=%t metadata=%s", caller.Node, caller.Instance != "", client.MetadataOf(ctx)["trace"])
}

func handlerFailure() error { return client.Errorf(failureCode, "the disk is full") }

func matches(err error) (names []string) {
	for name, sentinel := range map[string]error{
		"ErrOutcomeUnknown": client.ErrOutcomeUnknown, "ErrNoService": client.ErrNoService, "ErrNoNode": client.ErrNoNode,
		"ErrNameTaken": client.ErrNameTaken, "ErrReplaced": client.ErrReplaced,
	} {
		if errors.Is(err, sentinel) {
			names = append(names, name)
		}
	}
	if remote, ok := errors.AsType[*client.RemoteError](err); ok {
		names = append(names, fmt.Sprint("code=", remote.Code))
	}
	return names
}
