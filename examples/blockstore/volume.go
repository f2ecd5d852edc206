package main

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/seamgate/seamgate/client"
)

// hedgePause is how long a read waits for one replica before it also asks the next.
const hedgePause = 50 * time.Millisecond

// A volume is the replicas, seen as one disk. It never tries a call again: the
// library carries each one through a gateway's restart and a replica's upgrade.
type volume struct {
	client *client.Client
	nodes  []string
}

// write sends a block to all replicas at once, and waits for them all.
func (v volume) write(ctx context.Context, block uint32, data *[blockBytes]byte) error {
	msg := request{block: block, version: uint64(time.Now().UnixNano()), data: data[:]}.parts()
	calls := make([]client.Pending, len(v.nodes))
	for i, node := range v.nodes {
		v.client.StartV(ctx, &calls[i], service+"@"+node, msg, nil)
	}
	var failures error
	for i := range calls {
		_, err := calls[i].Wait()
		failures = errors.Join(failures, err)
	}
	return failures
}

// read returns the first good copy that arrives.
func (v volume) read(ctx context.Context, block uint32) ([]byte, error) {
	return v.readAny(ctx, v.nodes, block)
}

// readAny asks the first of nodes, and the others too if that fails or is slow.
// A replica that has shut down is slow: its callers wait for the successor.
func (v volume) readAny(ctx context.Context, nodes []string, block uint32) ([]byte, error) {
	if len(nodes) == 1 {
		return v.readFrom(ctx, nodes[0], block)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var first client.Pending
	v.client.StartV(ctx, &first, service+"@"+nodes[0], request{block: block}.parts(), nil)
	select {
	case <-first.Done():
		data, err := first.Wait()
		if err == nil || hasCode(err, codeBadRequest) { // every replica would say the same
			return data, err
		}
		data, othersErr := v.readAny(ctx, nodes[1:], block)
		return data, bothFailed(err, othersErr)
	case <-time.After(hedgePause):
	}

	// Whichever succeeds first cancels the other.
	var copied []byte
	var othersErr error
	var others sync.WaitGroup
	others.Go(func() {
		if copied, othersErr = v.readAny(ctx, nodes[1:], block); othersErr == nil {
			cancel()
		}
	})
	data, err := first.Wait()
	if err == nil {
		return data, nil
	}
	others.Wait()
	return copied, bothFailed(err, othersErr)
}

func bothFailed(first, second error) error {
	if second == nil {
		return nil
	}
	return errors.Join(first, second)
}

func hasCode(err error, code int) bool {
	var remote *client.RemoteError
	return errors.As(err, &remote) && remote.Code == code
}

func (v volume) readFrom(ctx context.Context, node string, block uint32) ([]byte, error) {
	return v.client.CallV(ctx, service+"@"+node, request{block: block}.parts(), nil)
}
