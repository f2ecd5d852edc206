package main

import (
	"context"
	"errors"
	"time"

	"github.com/seamgate/seamgate/client"
)

// A volume is the replicas, seen as one disk. It never tries a call again: the
// library carries each one through a gateway's restart.
type volume struct {
	client *client.Client
	nodes  []string
}

// write sends a block to all replicas at once, and waits for them all.
func (v volume) write(ctx context.Context, block uint32, data *[blockBytes]byte) error {
	msg := request{block: block, version: uint64(time.Now().UnixNano()), data: data[:]}.encode()
	calls := make([]client.Pending, len(v.nodes))
	for i, node := range v.nodes {
		v.client.Start(ctx, &calls[i], service+"@"+node, msg, nil)
	}
	var failures error
	for i := range calls {
		_, err := calls[i].Wait()
		failures = errors.Join(failures, err)
	}
	return failures
}

// read returns the copy of the first replica that has a good one.
func (v volume) read(ctx context.Context, block uint32) ([]byte, error) {
	var failures error
	for _, node := range v.nodes {
		data, err := v.readFrom(ctx, node, block)
		if err == nil {
			return data, nil
		}
		failures = errors.Join(failures, err)
	}
	return nil, failures
}

func (v volume) readFrom(ctx context.Context, node string, block uint32) ([]byte, error) {
	return v.client.Call(ctx, service+"@"+node, request{block: block}.encode())
}
