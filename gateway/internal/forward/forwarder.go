package forward

import (
	"context"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/gateway/internal/descriptors"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/handover"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/list"
)

// Forwarder owns the listeners of --forward, the backends of --expose, and
// every connection of both.
type Forwarder struct {
	cfg      Config
	endpoint *endpoint.Endpoint
	poller   *poller
	calls    systemCalls
	failures *failureLog
	// lookups ends the resolving of host names and the health checks; workers counts
	// those goroutines, the ones that connect, and the poller's.
	lookups     context.Context
	stopLookups context.CancelFunc
	workers     sync.WaitGroup

	memory    channel.Quota
	quotas    map[string]*channel.Quota // by target, or by "=" and service
	listeners []*listener
	exposes   map[string]*exposure
	// removed holds the routes that are no longer configured, while they have connections.
	removed []*route
	sockets list.List[*socket]

	// telling keeps calls of tellFitness in the order of the changes. It comes before the
	// endpoint's lock. tellFitness is nil until WatchHealth.
	telling     sync.Mutex
	tellFitness func(service string, fit bool)

	// polled holds the sockets that wait for something that epoll cannot report.
	// sweeper fires when they are next looked at.
	polled   map[*socket]struct{}
	sweeper  *time.Timer
	sweeping bool

	closed, draining bool
	// frozen is set during a takeover, in both processes; thawed is signalled at its end.
	frozen bool
	thawed *sync.Cond
	// setups counts the batches of accepts and connects that are under way.
	setups     int
	setupsDone *sync.Cond
	// dropped holds the old process's listeners that are no longer configured.
	dropped []handover.Listener

	scratch    []byte
	batchBytes int // read since the lock was taken
	// acceptable holds the listeners that the poller's goroutine has found ready.
	acceptable []*listener
}

// Start binds the listeners and serves them. Connections wait until the
// endpoint has a link.
func Start(cfg Config) (*Forwarder, error) {
	f, err := newForwarder(cfg, ident.New())
	if err != nil {
		return nil, err
	}
	for _, x := range cfg.Forwards {
		l, err := f.bind(x)
		if err != nil {
			_ = f.Close() // the first error is the one to report
			return nil, err
		}
		f.startListenerLocked(l, f.forwardRoute(x, l.bound))
	}
	f.workers.Go(f.run)
	return f, nil
}

func newForwarder(cfg Config, instance ident.ID) (*Forwarder, error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	if cfg.Log == nil {
		cfg.Log = zap.NewNop()
	}
	if cfg.Descriptors == nil {
		cfg.Descriptors = new(descriptors.Account)
	}
	if cfg.Stopping == nil {
		cfg.Stopping = context.Background()
	}
	p, err := newPoller()
	if err != nil {
		return nil, err
	}
	f := &Forwarder{
		cfg: cfg, poller: p, calls: realSystemCalls(), failures: startFailureLog(cfg.Log), scratch: make([]byte, maxReadBytes),
		memory: channel.Quota{LimitBytes: cfg.MemoryBytes},
		quotas: make(map[string]*channel.Quota),
		polled: make(map[*socket]struct{}),
	}
	f.lookups, f.stopLookups = context.WithCancel(context.Background())
	f.endpoint = endpoint.New(endpoint.Config{
		Instance: instance, Node: cfg.Node, ResumeWindow: cfg.ResumeWindow,
		Incoming: f.incoming, Clock: endpoint.NewClock(), NewID: ident.New,
	})
	f.thawed, f.setupsDone = sync.NewCond(f.endpoint), sync.NewCond(f.endpoint)
	f.exposeLocked()
	f.countDescriptors()
	return f, nil
}

// Endpoint returns the endpoint that holds the forwarder's channels.
func (f *Forwarder) Endpoint() *endpoint.Endpoint { return f.endpoint }

func (f *Forwarder) incoming(terms channel.Terms) (endpoint.Acceptor, *channel.Quota, error) {
	service := terms.Target.Service
	x := f.exposes[service]
	switch {
	case f.closed:
		return nil, nil, fmt.Errorf("node %s is stopping", f.cfg.Node)
	case x == nil:
		return nil, nil, fmt.Errorf("node %s does not expose %s", f.cfg.Node, service)
	case terms.Kind != channel.Stream:
		return nil, nil, fmt.Errorf("%s on node %s is a plain socket and takes no calls: use Dial or --forward", service, f.cfg.Node)
	case terms.Choosing && x.unfit != "":
		return nil, nil, endpoint.NotNow(f.unfitText(x))
	}
	r := x.route
	if err := f.admit(r, terms.FromHandler && terms.Caller == f.cfg.Node); err != nil {
		f.report(r, err)
		return nil, nil, err
	}
	return &socket{forwarder: f, route: r, fd: noFD}, r.quota, nil
}

// SetDraining has new connections refused, or admitted again. Open ones go on.
func (f *Forwarder) SetDraining(draining bool) {
	f.endpoint.Lock()
	defer f.endpoint.Unlock()
	f.draining = draining
}

// Close resets every connection and closes the listeners. Far endpoints hear of
// it if the link is still attached. During a takeover, it waits for the outcome.
func (f *Forwarder) Close() error {
	if !f.lockWhenRunning() {
		return nil
	}
	defer f.failures.close()
	f.closed = true
	f.awaitSetupsLocked()
	f.endpoint.Unlock()
	for _, l := range f.listeners {
		l.removeFile()
	}

	f.endpoint.Lock()
	for _, l := range f.listeners {
		f.poller.discard(l.fd)
	}
	for s := f.sockets.Front(); s != nil; s = f.sockets.Front() {
		s.conn.End(channel.Aborted, fmt.Sprintf("the gateway of node %s stopped", f.cfg.Node))
		s.release()
	}
	f.endpoint.Unlock()
	return f.stop()
}

func (f *Forwarder) stop() error {
	f.stopLookups()
	err := f.poller.close()
	f.workers.Wait()
	return err
}
