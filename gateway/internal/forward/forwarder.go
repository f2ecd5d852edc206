package forward

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/gateway/internal/descriptors"
	"github.com/seamgate/seamgate/gateway/internal/journal"
	"github.com/seamgate/seamgate/gateway/internal/keeper"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/handover"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/link"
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

	journal *journal.Journal
	loans   link.Loans
	// oldJournal is the last gateway's, until this one starts.
	oldJournal  *os.File
	keeper      *keeper.Client
	journalItem keeper.Item
	// clockStart is when the endpoint's time was zero.
	clockStart                  time.Time
	termsScratch, recordScratch []byte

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
	// lent is the batch of an advance that is being sent, and unclosed the descriptors of those that have ended.
	lent     []*socket
	unclosed []int
	// advanced holds what the old process has sent in advance, by id, until the rest comes.
	advanced map[uint64]*socket
	// sharedUntil is how long the old process may still have its copies of the descriptors.
	sharedUntil time.Duration

	scratch    []byte
	batchBytes int // read since the lock was taken
	// acceptable holds the listeners that the poller's goroutine has found ready.
	acceptable []*listener
}

// Start binds the listeners and serves them, and goes on with the connections that a
// keeper holds. Connections wait until the endpoint has a link.
func Start(cfg Config) (*Forwarder, error) {
	if cfg.Log == nil {
		cfg.Log = zap.NewNop()
	}
	f, err := recoverOrPrepare(cfg)
	if errors.Is(err, errGivenUp) {
		f, err = recoverOrPrepare(cfg)
	}
	if err == nil {
		tidy := f.Commit()
		f.journal.SetRecoveries(0)
		tidy()
	}
	return f, err
}

// newForwarder is told whether a keeper may have copies of what it will inherit.
func newForwarder(cfg Config, instance ident.ID, shared bool) (*Forwarder, error) {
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
	j, err := journal.New(instance, cfg.Node, cfg.MemoryBytes)
	if err != nil {
		return nil, errors.Join(err, p.close())
	}
	f := &Forwarder{
		journal: j, keeper: keeper.NewClient(keeper.Config{Dir: cfg.Dir, ResumeWindow: cfg.ResumeWindow, Log: cfg.Log}, shared), clockStart: time.Now(),
		cfg: cfg, poller: p, calls: realSystemCalls(), failures: startFailureLog(cfg.Log), scratch: make([]byte, discardBytes),
		memory: channel.Quota{LimitBytes: cfg.MemoryBytes},
		quotas: make(map[string]*channel.Quota),
		polled: make(map[*socket]struct{}),
	}
	f.lookups, f.stopLookups = context.WithCancel(context.Background())
	f.endpoint = endpoint.New(endpoint.Config{
		Instance: instance, Node: cfg.Node, ResumeWindow: cfg.ResumeWindow,
		Incoming: f.incoming, Loans: &f.loans, Clock: endpoint.NewClock(), NewID: ident.New,
	})
	f.thawed, f.setupsDone = sync.NewCond(f.endpoint), sync.NewCond(f.endpoint)
	j.LendThrough(&f.loans)
	f.keeper.Hold(&f.journalItem, journalName, j.FD(), false)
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

// Close leaves the connections and listeners to the keeper. With none, it resets and
// closes them, and far endpoints hear of it if the link is still attached. During a
// takeover, it waits for the outcome.
func (f *Forwarder) Close() error {
	if !f.lockWhenRunning() {
		return nil
	}
	if f.journal.Problem() == nil && f.keeper.Connected() {
		f.freezeLocked()
		count := f.sockets.Len()
		f.endpoint.Unlock()
		f.Abandon()
		f.cfg.Log.Info("the keeper holds the forwarded connections for the next gateway", zap.Int("connections", count), zap.Duration("resume_window", f.cfg.ResumeWindow))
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
		l.endCopies()
		f.poller.discard(l.fd)
	}
	for s := f.sockets.Front(); s != nil; s = f.sockets.Front() {
		s.conn.End(channel.Aborted, fmt.Sprintf("the gateway of node %s stopped", f.cfg.Node))
		s.release()
	}
	f.keeper.Release(&f.journalItem)
	f.endpoint.Unlock()
	defer f.journal.Close()
	return f.stop()
}

func (f *Forwarder) stop() error {
	f.keeper.Close()
	f.stopLookups()
	err := f.poller.close()
	f.workers.Wait()
	f.loans.Wait() // the journal is about to be unmapped
	return err
}
