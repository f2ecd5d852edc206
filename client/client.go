package client

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/presence"
	"github.com/seamgate/seamgate/internal/rundir"
	"github.com/seamgate/seamgate/negotiate"
)

// quotaBytes bounds the windows of the channels that a client opens, and
// again those of each service that it offers.
const quotaBytes = 256 << 20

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
	names   names
	// shutdownLife ends when a Close has waited its two seconds for a Shutdown.
	shutdownLife context.Context
	cutShort     context.CancelFunc
	// gone is closed when Close or Shutdown has finished.
	gone chan struct{}

	// The endpoint's lock guards the rest.
	session    *session // nil while detached
	neighbours neighbours
	detached   error // why
	node       string
	window     time.Duration
	quota      channel.Quota
	routes     routes
	directory  directory
	services   map[string]*service
	// callersProved says that the gateway writes the caller's node into each Open.
	callersProved bool
	// closed refuses new work unless a handler is running, and ended refuses all.
	closed, ended bool
}

// Attach connects to the gateway whose run directory is dir; an empty dir means
// SEAMGATE_DIR, or else the default one, which for the owner of /run/seamgate
// is that unless it runs a gateway of its own. If none answers it keeps trying for
// two seconds, enough for a restart; see WaitForGateway. ctx bounds only Attach
// itself.
func Attach(ctx context.Context, dir string, opts ...Option) (*Client, error) {
	c := &Client{
		options:    options{log: zap.NewNop()},
		wire:       negotiate.Supported(),
		neighbours: neighbours{links: make(map[*directLink]struct{}), asked: make(map[ident.ID]asking)},
		quota:      channel.Quota{LimitBytes: quotaBytes},
		services:   make(map[string]*service),
		directory:  directory{feeds: make(map[string]*feed)},
		gone:       make(chan struct{}),
	}
	for _, opt := range opts {
		opt(&c.options)
	}
	dir = cmp.Or(dir, os.Getenv("SEAMGATE_DIR"))
	named := dir != ""
	if !named {
		dir = rundir.Find()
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
	c.names.init(presence.NewInstance(c.dir, cfg.Instance))
	first, err := c.attachFirst(ctx, named)
	if err != nil {
		c.names.instance.Close()
		return nil, err
	}
	c.life, c.end = context.WithCancel(context.Background())
	c.shutdownLife, c.cutShort = context.WithCancel(context.Background())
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

// resumeWindow returns how long the client's channels wait for a path.
func (c *Client) resumeWindow() time.Duration {
	c.endpoint.Lock()
	defer c.endpoint.Unlock()
	return c.window
}
