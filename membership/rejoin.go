package membership

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/internal/sleep"
)

const (
	// maxLost bounds the lost members. One more pushes out the longest lost.
	maxLost = 256
	// maxIntroductions bounds the addresses that wait for a join. One more is
	// dropped, and left to gossip.
	maxIntroductions = maxBoots
	// maxParallelJoins bounds the introductions under way, and the goodbyes.
	maxParallelJoins = 32
	// introductionTries is how often an introduced address may fail.
	introductionTries = 3
)

// lostSet is the nodes that have no live boot.
type lostSet struct {
	mu     sync.Mutex
	byNode map[string]*lostMember
}

type lostMember struct {
	since time.Time
	end   context.CancelFunc
}

// Forget stops the search for a node that died or left. It does nothing to a
// live node or to a seed, and does not bar the node from coming back.
func (c *Cluster) Forget(node string) {
	c.lost.mu.Lock()
	defer c.lost.mu.Unlock()
	c.lost.drop(node)
}

func (l *lostSet) drop(node string) {
	if lost := l.byNode[node]; lost != nil {
		lost.end()
		delete(l.byNode, node)
	}
}

func (l *lostSet) add(node string, lost *lostMember) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.drop(node)
	if len(l.byNode) >= maxLost {
		oldest := ""
		for name, other := range l.byNode {
			if oldest == "" || other.since.Before(l.byNode[oldest].since) {
				oldest = name
			}
		}
		l.drop(oldest)
	}
	l.byNode[node] = lost
}

// seekLost joins a node's last address until the node is back or forgotten.
func (c *Cluster) seekLost(node string, address netip.AddrPort, state State) {
	ctx, cancel := context.WithCancel(c.seeking)
	since := time.Now()
	c.lost.add(node, &lostMember{since: since, end: cancel})
	go func() {
		answered, joins := false, attempts{occupied: state == Dead}
		for pause := c.tuning.backOff(0); sleep.For(ctx, pause); {
			next := time.Now().Add(c.tuning.backOff(time.Since(since)))
			if !c.roster.hasAddress(address) {
				// The join outlives Forget, which its own success calls.
				err := c.tryJoin(&joins, address)
				if err == nil && !answered {
					// A boot that was taken for dead answers before it reads the
					// accusation, so it takes a second join to hear it refuted.
					next = time.Now()
				}
				answered = err == nil
			}
			pause = max(time.Until(next), c.tuning.soon())
		}
	}()
}

func (c *Cluster) tryJoin(joins *attempts, address netip.AddrPort) error {
	return joins.try(c, func() error {
		_, err := c.join(c.seeking, address)
		return err
	})
}

// introductions is the addresses to join once, promptly.
type introductions struct {
	slots chan struct{}

	mu sync.Mutex
	// tries is how many more joins each address may have.
	tries map[netip.AddrPort]int
}

func (p *introductions) init() {
	p.slots = make(chan struct{}, maxParallelJoins)
	p.tries = map[netip.AddrPort]int{}
}

// Introduce asks for a prompt join of an ip:port, and does not wait for it.
func (c *Cluster) Introduce(address string) {
	parsed, err := parseAddress(address)
	if err != nil {
		c.transport.log.write(zap.DebugLevel, "ignoring an introduction", zap.Error(err))
		return
	}
	c.introduce(parsed)
}

// introduce is for news of a boot, which slowness does not bring. Its first join is free.
func (c *Cluster) introduce(address netip.AddrPort) { c.joinSoon(address, attempts{}) }

// repair is for a sign that slowness can give too. It adds nothing to a join under way.
func (c *Cluster) repair(address netip.AddrPort) {
	if !c.pending.has(address) {
		c.joinSoon(address, attempts{occupied: true})
	}
}

func (c *Cluster) joinSoon(address netip.AddrPort, joins attempts) {
	if address == c.address || c.seeking.Err() != nil || !c.pending.request(address) {
		return
	}
	go func() {
		for first, failed := true, false; c.pending.next(address, failed); first = false {
			if !first && !failed {
				joins = attempts{} // it has been introduced again
			}
			select {
			case c.pending.slots <- struct{}{}:
			case <-c.seeking.Done():
				return
			}
			err := c.tryJoin(&joins, address)
			<-c.pending.slots
			failed = err != nil
			if !sleep.For(c.seeking, c.tuning.soon()) {
				return
			}
		}
	}()
}

// request reports whether the address needs a goroutine. If it has one, that
// one joins again: what is new there may be newer than its last join.
func (p *introductions) request(address netip.AddrPort) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, served := p.tries[address]
	if !served && len(p.tries) >= maxIntroductions {
		return false
	}
	p.tries[address] = introductionTries
	return !served
}

func (p *introductions) has(address netip.AddrPort) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, served := p.tries[address]
	return served
}

func (p *introductions) isIdle() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.tries) == 0
}

// next reports whether the address is due another join, and drops it if not.
func (p *introductions) next(address netip.AddrPort, failed bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	left := p.tries[address]
	if requested := left == introductionTries; requested || failed && left > 0 {
		p.tries[address]--
		return true
	}
	delete(p.tries, address)
	return false
}
