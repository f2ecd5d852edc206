package demo

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/load"
	"github.com/seamgate/seamgate/internal/sleep"
	"github.com/seamgate/seamgate/negotiate"
)

const (
	// sendPause keeps the load within what a small laptop carries with ease.
	sendPause    = 2 * time.Millisecond
	pollInterval = 10 * time.Millisecond
)

type cluster struct {
	executable string
	scratch    *scratch
	nodes      []*node
	stream     *stream
	// abandonLoad ends loading, which fails the operations that are under way.
	loading     context.Context
	abandonLoad context.CancelFunc
}

// newCluster returns three nodes that are not started. The third keeps to TCP,
// as one on another host would, so that both transports are shown.
func newCluster(executable string, wire negotiate.Range) (*cluster, error) {
	scratch, err := newScratch(executable)
	if err != nil {
		return nil, err
	}
	stream, err := newStream()
	if err != nil {
		return nil, errors.Join(err, scratch.remove())
	}
	c := &cluster{executable: executable, scratch: scratch, stream: stream}
	c.loading, c.abandonLoad = context.WithCancel(context.Background())
	c.nodes = []*node{{name: "a", transports: "shm,tcp"}, {name: "b", transports: "shm,tcp"}, {name: "c", transports: "tcp"}}
	for _, n := range c.nodes {
		n.wire, n.dir = wire, filepath.Join(scratch.dir, n.name)
	}
	near, far := c.streamEnds()
	near.flags = []string{"--forward", "127.0.0.1:0=" + streamService + "@" + far.name}
	far.flags = []string{"--expose", streamService + "=" + stream.server.Addr().String()}
	return c, nil
}

// streamEnds returns the nodes beside the stream's client and its server.
func (c *cluster) streamEnds() (near, far *node) { return c.nodes[0], c.nodes[1] }

// startAll starts the gateways, their services, and a load between all pairs.
func (c *cluster) startAll(ctx context.Context) error {
	for _, n := range c.nodes {
		if err := c.start(ctx, n); err != nil {
			return err
		}
		if err := n.serve(ctx); err != nil {
			return err
		}
	}
	for _, n := range c.nodes {
		if err := n.await(ctx, admin.Gate{Members: len(c.nodes), Services: []string{serviceName}}.Check); err != nil {
			return err
		}
	}
	for _, n := range c.nodes {
		if err := c.startSenders(ctx, n); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) peers(n *node) []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(other *node) bool { return other == n })
}

// awaitLinks waits until each gateway has a link to the present boot of each
// other one, on the highest wire version that the two share.
func (c *cluster) awaitLinks(ctx context.Context) error {
	for _, n := range c.nodes {
		err := n.await(ctx, func(s admin.Status) error {
			for _, peer := range c.peers(n) {
				wire := int(min(n.wire.Max, peer.wire.Max))
				if !slices.ContainsFunc(s.Links, func(l admin.Link) bool { return l.Boot == peer.status.Boot && l.Wire == wire }) {
					return fmt.Errorf("it has no link to %s on wire %d", peer.name, wire)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// awaitProgress waits until each sender has had calls and one-way messages
// confirmed by each of its targets, or an operation has failed.
func (c *cluster) awaitProgress(ctx context.Context) error {
	for _, n := range c.nodes {
		for target, before := range n.senders.Report() {
			for {
				now := n.senders.Report()[target]
				if now.Errors > 0 || now.Calls > before.Calls && now.Messages > before.Messages {
					break
				}
				if !sleep.For(ctx, pollInterval) {
					return n.failure(fmt.Errorf("the load toward %s stands still: %w", target, ctx.Err()))
				}
			}
		}
	}
	return nil
}

func (c *cluster) reports() []load.Report {
	var reports []load.Report
	for _, n := range c.nodes {
		reports = append(append(reports, n.sentEarlier...), n.report())
	}
	return reports
}

// stopLoad lets the operations under way finish, unless ctx ends first.
func (c *cluster) stopLoad(ctx context.Context) {
	defer context.AfterFunc(ctx, c.abandonLoad)()
	for _, n := range c.nodes {
		if n.senders != nil {
			n.senders.Stop()
		}
	}
}

// close ends whatever has been started, and removes the directory.
func (c *cluster) close() error {
	c.abandonLoad()
	c.stopLoad(context.Background())
	var closing sync.WaitGroup
	for _, n := range c.nodes {
		for _, attached := range n.clients {
			closing.Go(func() { _ = attached.Close() }) // losses are in the reports already
		}
	}
	closing.Wait()
	for _, n := range c.nodes {
		n.killKeeper()
		if n.process != nil {
			_ = n.process.Process.Kill() // fails only if it has ended
			<-n.exited
		}
	}
	c.stream.close()
	return c.scratch.remove()
}
