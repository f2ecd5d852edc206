package main

import (
	"context"

	"github.com/nats-io/nats.go"
)

const subject = "echo"

func serveNATS(address string) error {
	conn, err := nats.Connect(address, nats.RetryOnFailedConnect(true))
	if err != nil {
		return err
	}
	// A reply that fails shows as the caller's error.
	if _, err := conn.Subscribe(subject, func(m *nats.Msg) { _ = m.Respond(m.Data) }); err != nil {
		return err
	}
	select {}
}

type natsCaller struct {
	callsOnly
	conn *nats.Conn
}

func dialNATS(address string) (natsCaller, error) {
	conn, err := nats.Connect(address)
	return natsCaller{conn: conn}, err
}

func (c natsCaller) CallInto(ctx context.Context, _ string, req, _ []byte) ([]byte, error) {
	reply, err := c.conn.RequestWithContext(ctx, subject, req)
	if err != nil {
		return nil, err
	}
	return reply.Data, nil
}
