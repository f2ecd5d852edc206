package client

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/rundir"
	"github.com/seamgate/seamgate/internal/sleep"
	"github.com/seamgate/seamgate/negotiate"
)

const (
	// quotaBytes bounds the windows of the channels that a client opens, and
	// again those of each service that it offers.
	quotaBytes = 256 << 20
	// lingerTime is how long Close waits for work that is under way.
	lingerTime = 2 * time.Second
)

// Client is a service's attachment to its gateway. It attaches again by itself
// when the gateway restarts, and is safe for concurrent use.
type Client struct {
	dir      string
	options  options
	wire     negotiate.Range
	endpoint *endpoint.Endpoint
	// life ends with Close, and the handlers' contexts with it.
	life    context.Context
	end     context.CancelFunc
	readers sync.WaitGroup // of the links, and the batcher
	poller  poller
	batcher batcher
	workers workers

	// The endpoint's lock guards the rest.
	gateway    *endpoint.Attachment // nil while detached
	neighbours neighbours
	detached   error // why
	node       string
	quota      channel.Quota
	routes     routes
	services   map[string]*service
	leaving    []*handlers
	// callersProved says that the gateway writes the caller's node into each Open.
	callersProved bool
	// closed refuses new work unless a handler is running, and ended refuses all.
	closed, ended bool
}

// Attach connects to the gateway whose run directory is dir; an empty dir means
// SEAMGATE_DIR, or else the default one. If none answers it keeps trying for
// two seconds, enough for a restart; see WaitForGateway. ctx bounds only Attach
// itself.
func Attach(ctx context.Context, dir string, opts ...Option) (*Client, error) {
	c := &Client{
		options:    options{log: zap.NewNop()},
		wire:       negotiate.Supported(),
		neighbours: neighbours{links: make(map[*directLink]struct{}), asked: make(map[ident.ID]asking)},
		quota:      channel.Quota{LimitBytes: quotaBytes},
		services:   make(map[string]*service),
	}
	for _, opt := range opts {
		opt(&c.options)
	}
	if dir == "" {
		dir = cmp.Or(os.Getenv("SEAMGATE_DIR"), rundir.Default())
	}
	var err error
	if c.dir, err = filepath.Abs(dir); err != nil {
		return nil, fmt.Errorf("run directory %s: %w", dir, err)
	}
	if c.options.wire != "" {
		if c.wire, err = negotiate.ParseRange(c.options.wire); err != nil {
			return nil, err
		}
	}
	cfg := endpoint.Config{Instance: ident.New(), Incoming: c.incoming, Clock: endpoint.NewClock(), NewID: ident.New}
	if !c.options.relayOnly {
		cfg.WantDirect = c.wantDirect
	}
	c.endpoint, c.poller.enabled = endpoint.New(cfg), c.options.busyPoll
	first, err := c.attachFirst(ctx)
	if err != nil {
		return nil, err
	}
	c.life, c.end = context.WithCancel(context.Background())
	c.batcher.due = newSignal()
	c.workers.client, c.workers.rouse, c.workers.closing = c, newSignal(), make(chan struct{})
	c.readers.Go(c.sendBatches)
	c.readers.Go(func() { c.stayAttached(first) })
	return c, nil
}

// Node returns the name of the node that the client is attached to.
func (c *Client) Node() string {
	c.endpoint.Lock()
	defer c.endpoint.Unlock()
	return c.node
}

// Close withdraws the client's services and detaches it. It gives running
// handlers, unflushed messages and closed streams up to two seconds to finish,
// then fails what is left. It returns what Flush would, so that no message is
// lost in silence.
func (c *Client) Close() error {
	if !c.beginClose() {
		c.readers.Wait()
		return nil
	}
	linger, cancel := context.WithTimeout(context.Background(), lingerTime)
	defer cancel()
	err := c.Flush(linger)
	for pause := time.Millisecond; !c.quiet() && sleep.For(linger, pause); {
		pause = min(2*pause, 20*time.Millisecond)
	}

	c.endpoint.Lock()
	c.ended = true
	for _, h := range c.leaving {
		h.abandon()
	}
	c.routes.close()
	for conn := range c.endpoint.Conns() {
		conn.End(channel.Closed, "the far end's client has closed")
	}
	c.endpoint.Unlock()
	farewell, cancel := context.WithTimeout(context.Background(), lingerTime/4)
	defer cancel()
	for _, l := range c.poller.running() {
		l.Drain(farewell)
	}
	c.end()
	c.readers.Wait()
	return err
}

func (c *Client) beginClose() bool {
	c.endpoint.Lock()
	defer c.endpoint.Unlock()
	if c.closed {
		return false
	}
	c.closed = true
	for _, s := range c.services {
		s.close()
	}
	c.workers.close()
	return true
}

func (c *Client) quiet() bool {
	c.endpoint.Lock()
	defer c.endpoint.Unlock()
	quiet := !slices.ContainsFunc(c.leaving, func(h *handlers) bool { return !h.settled() })
	for conn := range c.endpoint.Conns() {
		s, isStream := conn.Owner().(*stream)
		if isStream && conn.WriteClosed() && !s.conn.Delivered() {
			quiet = false
		}
	}
	return quiet
}
