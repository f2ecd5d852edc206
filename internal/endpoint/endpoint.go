package endpoint

import (
	"errors"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/link"
	"github.com/seamgate/seamgate/internal/list"
)

const maxTickInterval = 250 * time.Millisecond

// ErrLeaving, from Config.Incoming, has the opener ask again. The Open has crossed
// with the service's withdrawal, and the gateway will hold the next for a successor.
var ErrLeaving = errors.New("the service is leaving")

// NotNow is an error for Config.Incoming that has ErrLeaving's effect and a text of its own.
type NotNow string

func (e NotNow) Error() string { return string(e) }

// Unwrap returns ErrLeaving.
func (NotNow) Unwrap() error { return ErrLeaving }

// Config is what an Endpoint is made from.
type Config struct {
	// Instance is the identity that resumes are routed to.
	Instance ident.ID
	// Node and ResumeWindow apply to new channels; see Configure.
	Node         string
	ResumeWindow time.Duration
	// Incoming answers an Open: with the owner and the quota for the channel, or
	// with why it is refused. The owner then gets Start.
	Incoming func(terms channel.Terms) (Acceptor, *channel.Quota, error)
	// WantDirect, if set, is called now and then while a channel to another
	// instance on the same node runs through the gateway.
	WantDirect func(instance ident.ID)
	// Loans, if set, lets a port that can borrow send large payloads from where they are kept.
	// The channels' stores must then leave dropped bytes alone until their loans have ended.
	Loans *link.Loans
	Clock Clock
	NewID func() ident.ID
}

// Endpoint is one endpoint instance.
type Endpoint struct {
	mu    sync.Mutex
	cfg   Config
	conns list.List[*Conn]
	// By channel. One to a service of this very endpoint is in both.
	opened, accepted map[ident.ID]*Conn
	proof            channel.Proof
	graves           graveyard
	// gateway carries the paths that this endpoint makes. It is nil while there
	// is no link.
	gateway *Attachment
	// direct carries them instead, to the instances that have one.
	direct map[ident.ID]*Attachment
	// missed is nil unless the endpoint is frozen.
	missed map[missedPath]struct{}

	ticked  []*Conn       // are not idle; one that has been retired stays until the next tick
	dirty   []*Conn       // have work for Unlock
	touched []*Attachment // have frames to flush

	wakeAt time.Duration // zero if no tick is coming
	tickAt time.Duration // when the channels next need Tick
	// walkAt is when a tick next has to look at them. Earlier ones are the pacer's.
	walkAt time.Duration
	pacer  pacer
	// These are made once, because a method value is an allocation.
	onWake func()
	now    func() time.Duration
}

// New returns an endpoint with no channel and no link.
func New(cfg Config) *Endpoint {
	e := &Endpoint{cfg: cfg, opened: make(map[ident.ID]*Conn), accepted: make(map[ident.ID]*Conn), direct: make(map[ident.ID]*Attachment)}
	e.onWake, e.now = e.tick, cfg.Clock.Now
	return e
}

// Configure sets the node and the resume window for channels made from now on.
func (e *Endpoint) Configure(node string, resumeWindow time.Duration) {
	e.cfg.Node, e.cfg.ResumeWindow = node, resumeWindow
}

// SetProof sets what lets far ends learn that this endpoint has gone. Each
// channel passes it on with its next path.
func (e *Endpoint) SetProof(p channel.Proof) { e.proof = p }

// Instance returns the endpoint's identity. It needs no lock.
func (e *Endpoint) Instance() ident.ID { return e.cfg.Instance }

// Now returns the endpoint's time. It needs no lock.
func (e *Endpoint) Now() time.Duration { return e.now() }

// Conns yields the channels that have not been retired.
func (e *Endpoint) Conns() iter.Seq[*Conn] {
	return func(yield func(*Conn) bool) {
		for c := e.conns.Front(); c != nil && yield(c); {
			c = c.Next()
		}
	}
}

// Lock takes the endpoint's lock.
func (e *Endpoint) Lock() { e.mu.Lock() }

// Unlock settles the channels, releases the lock and flushes the links.
func (e *Endpoint) Unlock() {
	e.Settle()
	var few [4]link.Port
	ports := few[:0]
	for i, a := range e.touched {
		ports = append(ports, a.port)
		a.touched, e.touched[i] = false, nil
	}
	e.touched = e.touched[:0]
	e.mu.Unlock()
	for _, port := range ports {
		port.Flush()
	}
}

// UnlockUnsettled only releases the lock. The caller must see that an Unlock follows.
func (e *Endpoint) UnlockUnsettled() { e.mu.Unlock() }

// Settle tells owners what has changed and sends what is due. It must not be
// called from a callback.
func (e *Endpoint) Settle() {
	if e.frozen() {
		return
	}
	// Settling a channel may add to the list.
	for i := 0; i < len(e.dirty); i++ {
		c := e.dirty[i]
		e.dirty[i] = nil
		c.settle()
	}
	e.dirty = e.dirty[:0]
}

// Open starts a channel of the Target, Kind and record versions in terms. The
// owner hears of the outcome through Changed.
func (e *Endpoint) Open(terms channel.Terms, quota *channel.Quota, owner Owner) (*Conn, error) {
	terms.Channel, terms.Origin, terms.ResumeWindow = e.cfg.NewID(), e.cfg.Node, e.cfg.ResumeWindow
	terms.Opener = e.cfg.Instance
	return e.add(terms, true, quota, owner)
}

func (e *Endpoint) add(terms channel.Terms, opener bool, quota *channel.Quota, owner Owner) (*Conn, error) {
	c := &Conn{endpoint: e, owner: owner, askDirect: true}
	c.neighbour = opener && e.cfg.WantDirect != nil && terms.Target.Node == e.cfg.Node
	var err error
	if c.Channel, err = channel.New(terms, opener, quota, (*pathOutput)(c)); err != nil {
		return nil, err
	}
	c.Time(e.now)
	e.list(c)
	c.touch()
	return c, nil
}

func (e *Endpoint) list(c *Conn) {
	e.conns.PushBack(c)
	e.indexOf(c)[c.Terms().Channel] = c
}

func (e *Endpoint) indexOf(c *Conn) map[ident.ID]*Conn {
	if c.Opener() {
		return e.opened
	}
	return e.accepted
}

func (e *Endpoint) tickInterval() time.Duration {
	return max(min(e.cfg.ResumeWindow/8, maxTickInterval), time.Millisecond)
}

func (e *Endpoint) startTicks(c *Conn) {
	c.ticked, e.ticked = true, append(e.ticked, c)
	e.wakeBy(e.now() + e.tickInterval())
}

func (e *Endpoint) wakeBy(at time.Duration) {
	if e.walkAt == 0 || at < e.walkAt {
		e.walkAt = at
	}
	e.alarmBy(at)
}

func (e *Endpoint) alarmBy(at time.Duration) {
	// Retries that fall close together share one walk over the channels.
	at = at.Truncate(time.Millisecond) + time.Millisecond
	if e.wakeAt == 0 || at < e.wakeAt {
		e.wakeAt = at
		e.cfg.Clock.Wake(at, e.onWake)
	}
}

func (e *Endpoint) tick() {
	e.Lock()
	defer e.Unlock()
	if e.frozen() {
		return
	}
	now := e.now()
	defer e.giveTurns(now)
	if now < e.walkAt {
		e.wakeAt = 0
		e.alarmBy(e.walkAt)
		return
	}
	e.walkAt = 0
	regular := now >= e.tickAt
	if regular {
		e.tickAt = now + e.tickInterval()
	}
	e.wakeAt = 0
	// An owner's Tick may add to the list.
	for i := 0; i < len(e.ticked); i++ {
		c := e.ticked[i]
		if !c.Listed() {
			continue
		}
		if regular {
			c.Tick(now, c.owner.Tick(now))
			c.askDirect = true
			c.inquireIfDue()
			c.passOverIfSilent(now)
		}
		if c.Due() || c.neighbour && !c.Direct() {
			c.touch()
		}
	}
	e.ticked = slices.DeleteFunc(e.ticked, func(c *Conn) bool {
		c.ticked = c.Listed() && (!regular || !c.idle())
		return !c.ticked
	})
	if len(e.ticked) > 0 {
		e.wakeBy(e.tickAt)
	}
}
