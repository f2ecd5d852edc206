package gateway

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/gateway/internal/accept"
	"github.com/seamgate/seamgate/gateway/internal/forward"
	"github.com/seamgate/seamgate/gateway/internal/httpapi"
	"github.com/seamgate/seamgate/gateway/internal/relay"
	"github.com/seamgate/seamgate/gateway/internal/sockets"
	"github.com/seamgate/seamgate/gateway/internal/takeover"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/keyring"
	"github.com/seamgate/seamgate/internal/link"
	"github.com/seamgate/seamgate/internal/loglimit"
	"github.com/seamgate/seamgate/internal/release"
	"github.com/seamgate/seamgate/membership"
	"github.com/seamgate/seamgate/negotiate"
)

const (
	// choreInterval is how often work that waits on the clock is looked at.
	choreInterval = 250 * time.Millisecond
	// farewellTime bounds the wait for last frames to leave at Close.
	farewellTime = 200 * time.Millisecond
)

var errStopping = errors.New("the gateway is stopping")

// Gateway is one boot of a node.
type Gateway struct {
	cfg     Config
	log     *zap.Logger
	boot    ident.ID
	started time.Time
	address string // advertised
	rules   atomic.Pointer[rules]
	keys    atomic.Pointer[keyring.Ring]
	memory  memoryPlan

	sockets    *sockets.Set
	acceptor   *accept.Acceptor
	carriers   []carrier // the preferred one first
	rc         rcCarrier
	relay      *relay.Relay
	linkMemory linkMemory
	queues     link.Budget
	cluster    *membership.Cluster
	forwarder  *forward.Forwarder
	admin      *httpapi.Admin
	reloads    chan ReloadRequest

	warner   *loglimit.Warner
	refusals refusalCounts

	succession *takeover.Succession
	// seniority is how long the boots that this one took over had held the name.
	seniority time.Duration
	draining  atomic.Bool

	// life ends when the gateway stops; work counts the goroutines that it ends.
	life      context.Context
	end       context.CancelFunc
	work      sync.WaitGroup
	closeOnce sync.Once
	done      chan struct{}

	mu        sync.Mutex
	peers     map[string]*peer // by node; this node's entry holds its rivals
	strangers map[strangerKey]stranger
	services  services
	tickets   map[ident.ID]ticket
}

// Start runs a gateway until Close. When it returns, services can attach;
// joining the cluster goes on in the background.
func Start(cfg Config, log *zap.Logger) (*Gateway, error) {
	g, err := prepare(cfg, log)
	if err != nil {
		return nil, err
	}
	if g.sockets, err = sockets.Open(socketsConfig(&g.cfg)); err != nil {
		return nil, err
	}
	if g.forwarder, err = forward.Start(g.forwarderConfig()); err == nil {
		if err = g.serve(nil); err != nil {
			err = errors.Join(err, g.forwarder.Close())
		}
	}
	if err != nil {
		return nil, errors.Join(err, g.sockets.Remove())
	}
	return g, nil
}

// prepare does all that can be done without a socket.
func prepare(cfg Config, log *zap.Logger) (*Gateway, error) {
	err := cfg.Validate()
	if err != nil {
		return nil, err
	}
	if cfg.Dir, err = filepath.Abs(cfg.Dir); err != nil {
		return nil, fmt.Errorf("run directory: %w", err)
	}
	g := &Gateway{
		cfg: cfg, log: log, boot: ident.New(), memory: planMemory(cfg.MemoryBytes), done: make(chan struct{}),
		peers: make(map[string]*peer), strangers: make(map[strangerKey]stranger), services: newServices(),
		tickets: make(map[ident.ID]ticket),
	}
	rules, err := newRules(&cfg)
	if err != nil {
		return nil, err
	}
	g.rules.Store(rules)
	g.warner = loglimit.NewWarner(log)
	g.reloads = make(chan ReloadRequest)
	if cfg.KeyFile != "" {
		keys, err := keyring.Load(cfg.KeyFile)
		if err != nil {
			return nil, err
		}
		g.keys.Store(keys)
	}
	g.linkMemory.node, g.linkMemory.limitBytes = cfg.Name, g.memory.linkBytes
	g.queues.LimitBytes, g.queues.FloorBytes = g.memory.queueBytes, queueFloorBytes
	g.relay = relay.New(g.routeAndCount, g.uptime, g.memory.maxPaths)
	g.life, g.end = context.WithCancel(context.Background())
	g.acceptor = accept.New(g.life, accept.Config{Node: cfg.Name, MemoryBytes: cfg.MemoryBytes, Warner: g.warner, Go: g.work.Go})
	return g, nil
}

// serve starts the work on the sockets and the forwarder. parent is the pipe to
// a former gateway that stays as PID 1, or nil.
func (g *Gateway) serve(parent *os.File) error {
	var err error
	if g.address, err = membership.ResolveAdvertise(g.sockets.TCP.Addr().String(), g.cfg.Advertise); err != nil {
		return err
	}
	g.started = time.Now()
	g.carriers = g.newCarriers()
	keepRC := g.startRC()
	if err := g.joinCluster(); err != nil {
		g.rc.close()
		return err
	}
	g.attachForwarder()
	g.work.Go(g.acceptTCP)
	g.work.Go(g.acceptShm)
	g.work.Go(keepRC)
	g.work.Go(g.doChores)
	if g.cfg.Heartbeat > 0 {
		g.work.Go(g.beat)
	}
	g.succession = takeover.Start(g.incumbent(parent))
	g.serveHTTP()
	g.work.Go(func() {
		accept.Loop(g.acceptor, g.sockets.Takeover, g.sockets.Takeover.AcceptUnix, g.succession.Answer)
	})
	warnOfOpenFiles(&g.cfg, g.sockets, g.log)
	g.log.Info("gateway is ready",
		zap.String("node", g.cfg.Name), zap.String("boot", g.boot.Short()), zap.String("release", release.Version()),
		zap.Stringer("wire", g.cfg.Wire), zap.String("address", g.address), zap.String("dir", g.cfg.Dir))
	return nil
}

// Close leaves the cluster and stops the gateway. Forwarded sockets are reset;
// the channels of attached services wait for the next boot.
func (g *Gateway) Close() error {
	var err error
	g.closeOnce.Do(func() {
		if g.succession.End() {
			g.retire()
			return
		}
		err = g.forwarder.Close()
		g.drainLinks()
		g.stopLinks()
		g.cluster.Leave()
		err = errors.Join(err, g.admin.Close(), g.sockets.Remove())
		g.work.Wait()
		g.log.Info("gateway has stopped")
		close(g.done)
	})
	return err
}

// Done is closed when the gateway has stopped.
func (g *Gateway) Done() <-chan struct{} { return g.done }

func (g *Gateway) drainLinks() {
	ctx, cancel := context.WithTimeout(context.Background(), farewellTime)
	defer cancel()
	for _, l := range g.peerLinks() {
		l.Drain(ctx)
	}
}

// stopLinks ends every link, dial and handshake. Under the lock, so that
// nothing is added to work afterwards.
func (g *Gateway) stopLinks() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.end()
	g.expireTickets()
}

func (g *Gateway) uptime() time.Duration { return time.Since(g.started) }

// update changes what routes depend on, and has waiting requests routed again.
func (g *Gateway) update(change func()) {
	g.mu.Lock()
	change()
	g.mu.Unlock()
	g.relay.Retry()
}

// every calls chore at each interval until the gateway stops.
func (g *Gateway) every(interval time.Duration, chore func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			chore()
		case <-g.life.Done():
			return
		}
	}
}

func (g *Gateway) doChores() {
	g.every(choreInterval, func() {
		g.update(func() {
			for _, p := range g.peers {
				g.tend(p)
			}
			g.forgetLongestGone()
			g.forgetStrangers()
			g.expireTickets()
			g.services.forgetDeparted()
		})
	})
}

func (g *Gateway) identity(role negotiate.Role) negotiate.Identity {
	return negotiate.Identity{
		Role: role, Cluster: g.cfg.Cluster, Node: g.cfg.Name, Boot: g.boot, Release: release.Version(),
		Wire: g.cfg.Wire, Address: g.address, Uptime: g.seniority + g.uptime(), ResumeWindow: g.cfg.ResumeWindow,
	}
}

func (g *Gateway) handshakeConfig(role negotiate.Role, admit func(context.Context, negotiate.Identity) error) negotiate.Config {
	return negotiate.Config{Self: g.identity(role), LocalWire: g.cfg.LocalWire, Policy: g.rules.Load().policy, Keys: g.keys.Load(), Admit: admit}
}

// runLink reads l until it or the gateway ends, and returns the cause.
func (g *Gateway) runLink(l *link.Link, h link.Handler) error {
	stop := context.AfterFunc(g.life, func() { l.Close(errStopping) })
	defer stop()
	return l.Run(h)
}
