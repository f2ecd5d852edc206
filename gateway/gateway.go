package gateway

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/gateway/internal/accept"
	"github.com/seamgate/seamgate/gateway/internal/carrier"
	"github.com/seamgate/seamgate/gateway/internal/catalogue"
	"github.com/seamgate/seamgate/gateway/internal/forward"
	"github.com/seamgate/seamgate/gateway/internal/host"
	"github.com/seamgate/seamgate/gateway/internal/httpapi"
	"github.com/seamgate/seamgate/gateway/internal/lockfile"
	"github.com/seamgate/seamgate/gateway/internal/memory"
	"github.com/seamgate/seamgate/gateway/internal/mesh"
	"github.com/seamgate/seamgate/gateway/internal/peers"
	"github.com/seamgate/seamgate/gateway/internal/registry"
	"github.com/seamgate/seamgate/gateway/internal/relay"
	"github.com/seamgate/seamgate/gateway/internal/router"
	"github.com/seamgate/seamgate/gateway/internal/sockets"
	"github.com/seamgate/seamgate/gateway/internal/takeover"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/keyring"
	"github.com/seamgate/seamgate/internal/link"
	"github.com/seamgate/seamgate/internal/loglimit"
	"github.com/seamgate/seamgate/membership"
)

// lastFramesTime bounds the wait for queued frames to leave at Close.
const lastFramesTime = 200 * time.Millisecond

// Gateway is one boot of a node.
type Gateway struct {
	cfg     Config
	log     *zap.Logger
	logs    queuedLog
	warner  *loglimit.Warner
	memory  memory.Plan
	started time.Time

	sockets  *sockets.Set
	locks    *lockfile.File
	host     *hostWatch
	acceptor *accept.Acceptor
	carriers *carrier.Set
	queues   link.Budget

	relay     *relay.Relay
	router    *router.Router
	registry  *registry.Registry
	mesh      *mesh.Mesh
	cluster   *membership.Cluster
	forwarder *forward.Forwarder
	catalogue *catalogue.Catalogue

	admin        *httpapi.Admin
	reloads      chan ReloadRequest
	pending      atomic.Pointer[admin.Reload]
	ruleWarnings atomic.Pointer[[]string]
	// applied has the seeds and the key file that were last applied.
	applied atomic.Pointer[Config]
	// routes are the forwards and exposes that were last applied.
	routes     atomic.Pointer[forward.Config]
	succession *takeover.Succession

	// life ends when the gateway stops; work counts the goroutines that it ends.
	life      context.Context
	end       context.CancelFunc
	work      sync.WaitGroup
	closeOnce sync.Once
	done      chan struct{}
	// stopping ends as soon as a stop begins, and with it every wait on the host.
	stopping  context.Context
	beginStop context.CancelFunc
}

// Start runs a gateway until Close. When it returns, services can attach;
// joining the cluster goes on in the background. It carries on the forwarded
// connections that a keeper in cfg.Dir holds.
//
// Lines reach log from a goroutine of their own, through a bounded queue, so a log
// that blocks holds up nothing. Start, Takeover and Close wait up to a second for theirs.
func Start(cfg Config, log *zap.Logger) (*Gateway, error) {
	g, self, err := prepare(cfg, log)
	if err != nil {
		return nil, err
	}
	defer g.logs.settle()
	if g.sockets, err = sockets.Open(socketsConfig(&g.cfg)); err != nil {
		return nil, err
	}
	undo, err := g.host.prepare(context.Background(), &self, g.sockets, nil)
	if err != nil {
		return nil, errors.Join(err, g.sockets.Remove())
	}
	if g.forwarder, err = forward.Start(g.forwarderConfig()); err == nil {
		if err = g.serve(self, new(takeover.Inheritance)); err != nil {
			err = errors.Join(err, g.forwarder.Close())
		}
	}
	if err != nil {
		undo()
		return nil, errors.Join(err, g.sockets.Remove())
	}
	g.host.start()
	return g, nil
}

// prepare does all that can be done without a socket. The description of the
// gateway that it returns has no address yet.
func prepare(cfg Config, log *zap.Logger) (g *Gateway, self peers.Self, err error) {
	if err = cfg.Validate(); err != nil {
		return nil, self, err
	}
	if cfg.Dir, err = filepath.Abs(cfg.Dir); err != nil {
		return nil, self, fmt.Errorf("run directory: %w", err)
	}
	var keys *keyring.Ring
	if cfg.KeyFile != "" {
		if keys, err = host.LoadKeys(context.Background(), cfg.KeyFile); err != nil {
			return nil, self, err
		}
	}
	if self, err = describeSelf(&cfg, keys); err != nil {
		return nil, self, err
	}
	log, logs := queueLog(log)
	g = &Gateway{
		cfg: cfg, log: log, logs: logs, warner: loglimit.NewWarner(log), memory: memory.NewPlan(cfg.MemoryBytes),
		router: router.New(cfg.Name, newAccess(cfg.Allow)), reloads: make(chan ReloadRequest), done: make(chan struct{}),
	}
	g.carriers = &carrier.Set{Node: cfg.Name, Memory: memory.NewLinks(cfg.Name, g.memory.LinkBytes)}
	g.carriers.Keys.Store(keys)
	g.ruleWarnings.Store(new(cfg.Warnings()))
	g.routes.Store(new(cfg.routes()))
	g.catalogue = newCatalogue(g, self.Member)
	g.queues.LimitBytes, g.queues.FloorBytes = g.memory.QueueBytes, memory.QueueFloorBytes
	g.life, g.end = context.WithCancel(context.Background())
	g.stopping, g.beginStop = context.WithCancel(g.life)
	g.applied.Store(&Config{KeyFile: cfg.KeyFile, Join: slices.Clone(cfg.Join)})
	g.host = newHostWatch(g)
	g.acceptor = accept.New(g.life, accept.Config{Node: cfg.Name, MemoryBytes: cfg.MemoryBytes, Warner: g.warner, Go: g.work.Go})
	return g, self, nil
}

// serve joins the parts, and starts the work on the sockets and the forwarder.
// in is empty unless this gateway has taken another over. It then runs in the
// pause, with no way back: what can fail or wait belongs in hostWatch.prepare.
func (g *Gateway) serve(self peers.Self, in *takeover.Inheritance) (err error) {
	g.started, self.Seniority = time.Now(), in.Seniority
	g.relay = relay.New(g.router.Route, g.uptime, g.memory.MaxPaths)
	g.registry = registry.New(g.cfg.Name, g.relay, g.uptime, g.log)
	g.registry.UseLocks(g.locks, registry.NewHost(self.Address, g.host.kernelBoot))
	g.registry.OnChange(g.catalogue.OffersChanged)
	g.mesh = mesh.New(g.life, mesh.Config{
		Self: self, LocalWire: g.cfg.LocalWire, Carriers: g.carriers, Relay: g.relay, Queues: &g.queues, Now: g.uptime, Go: g.work.Go, Log: g.log,
		Passenger: g.catalogue, NodesChanged: g.catalogue.MembersChanged,
	})
	g.router.Services, g.router.Nodes = g.registry, g.mesh
	if err := g.join(in.Members); err != nil {
		g.carriers.RC.Close()
		g.locks.Close()
		return err
	}
	g.forwarder.WatchHealth(g.catalogue.SetFit)
	g.registry.AttachForwarder(g.forwarder.Endpoint(), exposedNames(g.cfg.Expose))
	startCatalogue(g, in.Catalogue)
	g.succession = takeover.Start(g.incumbent(in.Parent))

	g.work.Go(func() { accept.Loop(g.acceptor, g.sockets.TCP, g.sockets.TCP.AcceptTCP, g.serveTCP) })
	g.work.Go(func() { accept.Loop(g.acceptor, g.sockets.Link, g.sockets.Link.AcceptUnix, g.serveLinkSocket) })
	g.work.Go(func() {
		accept.Loop(g.acceptor, g.sockets.Takeover, g.sockets.Takeover.AcceptUnix, g.succession.Answer)
	})
	g.work.Go(g.host.keepRC)
	g.work.Go(g.logDenials)
	g.work.Go(g.logAccessWarnings)
	g.every(peers.TickInterval, g.mesh.Tick)
	g.every(peers.TickInterval, g.registry.Tick) // apart, since it reads a file
	if interval := g.cfg.Heartbeat; interval > 0 {
		g.every(interval, func() { g.mesh.Beat(interval) })
	}
	g.host.addresses.Once(g.stopping) // so that the first status has it
	g.serveHTTP()
	for _, warning := range g.cfg.Warnings() {
		g.log.Warn("the configuration needs attention", zap.String("problem", warning))
	}
	g.log.Info("gateway is ready",
		zap.String("node", self.Node), zap.String("boot", self.Boot.Short()), zap.String("release", self.Release),
		zap.Stringer("wire", g.cfg.Wire), zap.String("address", self.Address), zap.String("dir", g.cfg.Dir))
	return nil
}

// Close leaves the cluster and stops the gateway. Forwarded sockets are left to the
// keeper, or with none are reset. The channels of attached services wait for the next boot.
func (g *Gateway) Close() error {
	var err error
	g.closeOnce.Do(func() {
		g.beginStop()
		if g.succession.End() {
			g.retire()
			return
		}
		err = g.forwarder.Close()
		ctx, cancel := context.WithTimeout(context.Background(), lastFramesTime)
		defer cancel()
		g.mesh.Drain(ctx)
		g.stopLinks()
		g.cluster.Leave()
		err = errors.Join(err, g.admin.Close(), g.sockets.Remove())
		g.work.Wait()
		g.locks.Close()
		g.log.Info("gateway has stopped")
		g.logs.settle()
		close(g.done)
	})
	return err
}

// Done is closed when the gateway has stopped.
func (g *Gateway) Done() <-chan struct{} { return g.done }

// stopLinks ends every link, dial and handshake, and lets no new one begin.
func (g *Gateway) stopLinks() {
	g.router.Stop()
	g.mesh.Stop()
	g.end()
	g.registry.Close()
}

func (g *Gateway) uptime() time.Duration { return time.Since(g.started) }

// every starts a goroutine that calls do at each interval, until the gateway stops.
func (g *Gateway) every(interval time.Duration, do func()) {
	g.work.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				do()
			case <-g.life.Done():
				return
			}
		}
	})
}
