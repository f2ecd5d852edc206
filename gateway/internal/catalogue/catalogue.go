package catalogue

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seamgate/seamgate/gateway/internal/catalogue/table"
	"github.com/seamgate/seamgate/internal/listing"
	"github.com/seamgate/seamgate/internal/loglimit"
	"github.com/seamgate/seamgate/internal/sleep"
)

const (
	// settleTime bounds how long a new boot keeps listings from its clients while it
	// has not heard from every member.
	settleTime = time.Second
	// ownPause follows each reading of this node's services, so that many which
	// attach together make few versions.
	ownPause = 2 * time.Millisecond
)

// Offer is a name on this node.
type Offer struct {
	table.Service
	// Exposed says that the forwarder holds it, so that SetFit applies.
	Exposed bool
}

// Sources is what a running catalogue reads, and sends through.
type Sources struct {
	// Offers returns this node's names in order, each Fit or Absent.
	Offers   func() []Offer
	Draining func() bool
	// Members returns the other nodes in order.
	Members func() []table.Member
	Gossip  Gossip
}

// Catalogue is one boot's knowledge of the cluster's services. Its methods are safe
// for concurrent use, and none but Run waits.
type Catalogue struct {
	cfg     table.Config
	warner  *loglimit.Warner
	sources Sources
	view    atomic.Pointer[table.View]

	wake                          chan struct{}
	offersChanged, membersChanged atomic.Bool
	clients                       clients

	mu    sync.Mutex
	table *table.Table
	// began is when Begin was called. Until then the table takes no news.
	began     time.Time
	inherited bool
	unfit     map[string]bool
}

// New returns a catalogue that lists nothing. Call Inherit if there is a
// predecessor, then Begin, then Run.
func New(cfg table.Config, warner *loglimit.Warner) *Catalogue {
	c := &Catalogue{cfg: cfg, warner: warner, wake: make(chan struct{}, 1), table: table.New(cfg), unfit: make(map[string]bool)}
	c.view.Store(new(table.View))
	c.clients.all = make(map[*Client]struct{})
	return c
}

// Listing returns the nodes that offer a service. It takes no lock.
func (c *Catalogue) Listing(service string) listing.Listing { return c.view.Load().Listing(service) }

// SetFit takes the result of an exposed service's health check. One that it has not
// been told of is fit.
func (c *Catalogue) SetFit(service string, fit bool) {
	c.mu.Lock()
	changed := c.unfit[service] == fit
	if fit {
		delete(c.unfit, service)
	} else {
		c.unfit[service] = true
	}
	c.mu.Unlock()
	if changed {
		c.OffersChanged()
	}
}

// OffersChanged has Sources.Offers and Draining read again. It takes no lock.
func (c *Catalogue) OffersChanged() {
	c.offersChanged.Store(true)
	c.rouse()
}

// MembersChanged has Sources.Members read again. It takes no lock.
func (c *Catalogue) MembersChanged() {
	c.membersChanged.Store(true)
	c.rouse()
}

func (c *Catalogue) rouse() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// Begin reads the sources for the first time, so that Listing knows this node's services.
func (c *Catalogue) Begin(sources Sources) {
	c.mu.Lock()
	c.sources, c.began = sources, time.Now()
	c.mu.Unlock()
	c.offersChanged.Store(true)
	c.membersChanged.Store(true)
	c.read(context.Background())
	c.mu.Lock()
	defer c.mu.Unlock()
	view := c.table.View()
	c.view.Store(&view)
}

// Run keeps the catalogue up to date until life ends.
func (c *Catalogue) Run(life context.Context) {
	out := newSender(life, c.sources.Gossip)
	defer out.wait()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for joining, settled := c.sources.Gossip.Joined(), false; ; {
		round := c.clients.round.Add(1)
		readOffers := c.read(life)
		if life.Err() != nil {
			return
		}
		now, step, upToDate := c.step()
		out.send(step)
		settled = settled || joining == nil && upToDate || now >= settleTime
		if settled {
			// After a cold start, services and nodes that a client knew may still be on their way.
			c.clients.answer(*c.view.Load(), round, c.inherited || now >= settleTime)
		}
		if now < settleTime {
			step.Next = min(step.Next, settleTime)
		}
		if readOffers {
			sleep.For(life, ownPause)
		}
		timer.Reset(step.Next - now)
		select {
		case <-c.wake:
		case <-timer.C:
		case <-joining:
			joining = nil
		case <-life.Done():
			return
		}
	}
}

// read gives the table the sources that have changed, and reports whether the offers had.
func (c *Catalogue) read(life context.Context) (readOffers bool) {
	if c.membersChanged.Swap(false) {
		members := c.sources.Members()
		c.mu.Lock()
		c.table.SetMembers(time.Since(c.began), members)
		c.mu.Unlock()
	}
	if !c.offersChanged.Swap(false) {
		return false
	}
	offers, draining := c.sources.Offers(), c.sources.Draining()
	if life.Err() != nil {
		return false // the clients that a stopping gateway has dropped are not absent
	}
	services := make([]table.Service, len(offers))
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, o := range offers {
		if services[i] = o.Service; o.Exposed && c.unfit[o.Name] {
			services[i].State = listing.Unfit
		}
	}
	c.table.SetOwn(time.Since(c.began), services, draining)
	return true
}

// step advances the table and publishes its view.
func (c *Catalogue) step() (now time.Duration, out table.Output, upToDate bool) {
	var view table.View
	c.mu.Lock()
	now = time.Since(c.began)
	if out = c.table.Step(now); out.Changed {
		view = c.table.View()
	}
	upToDate = c.table.UpToDate()
	c.mu.Unlock()
	if out.Changed {
		c.clients.mark(view.Changes(*c.view.Swap(&view)))
	}
	for _, node := range out.NoRoom {
		c.warner.Warn("the catalogue is full, so a target of any node passes a node over", node,
			fmt.Sprintf("the services of node %s do not fit in the catalogue's %d bytes: raise --memory", node, c.cfg.LimitBytes))
	}
	return now, out, upToDate
}
