package membership

import (
	"context"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/sleep"
	"github.com/seamgate/seamgate/internal/tagged"
)

// SeedStatus is how the joining of one seed stands.
type SeedStatus struct {
	// Address is the seed as it was given.
	Address string
	// Joined means that a live member is at one of the seed's addresses, or
	// that they are all this node's own.
	Joined bool
	// Problem says why the last try failed. It is empty if Joined, and before
	// the first try is over.
	Problem string
}

type seedSet struct {
	mu    sync.Mutex
	seeds []*seed
}

type seed struct {
	text      string
	end       context.CancelFunc
	firstPass chan struct{}
	// status is guarded by seedSet.mu.
	status SeedStatus

	// The rest belongs to the seed's goroutine.
	targets []seedTarget
	logged  map[string]bool
}

// seedTarget is one address of a seed.
type seedTarget struct {
	address netip.AddrPort
	// answerer is the boot last found there, which may advertise another address.
	answerer ident.ID
	err      error
	attempts
}

// maxLoggedProblems bounds the warnings for one seed between two joins.
const maxLoggedProblems = 8

// Seeds returns the seeds in the order given.
func (c *Cluster) Seeds() []SeedStatus {
	c.seeds.mu.Lock()
	defer c.seeds.mu.Unlock()
	statuses := make([]SeedStatus, len(c.seeds.seeds))
	for i, s := range c.seeds.seeds {
		statuses[i] = s.status
	}
	return statuses
}

// SetSeeds replaces the seeds. Members that an old seed led to stay members.
func (c *Cluster) SetSeeds(seeds []string) { c.replaceSeeds(seeds) }

func (c *Cluster) replaceSeeds(texts []string) (firstPasses []<-chan struct{}) {
	c.seeds.mu.Lock()
	defer c.seeds.mu.Unlock()
	old := map[string]*seed{}
	for _, s := range c.seeds.seeds {
		old[s.text] = s
	}
	c.seeds.seeds = nil
	for i, text := range texts {
		if slices.Contains(texts[:i], text) {
			continue
		}
		s := old[text]
		delete(old, text)
		if s == nil {
			ctx, cancel := context.WithCancel(c.seeking)
			s = &seed{text: text, end: cancel, firstPass: make(chan struct{}), status: SeedStatus{Address: text}, logged: map[string]bool{}}
			go c.keepJoined(ctx, s)
		}
		c.seeds.seeds = append(c.seeds.seeds, s)
		firstPasses = append(firstPasses, s.firstPass)
	}
	for _, s := range old {
		s.end()
	}
	return firstPasses
}

func (c *Cluster) keepJoined(ctx context.Context, s *seed) {
	passed := sync.OnceFunc(func() { close(s.firstPass) })
	defer passed()
	for missingSince := time.Now(); ctx.Err() == nil; {
		next := time.Now().Add(c.tuning.backOff(time.Since(missingSince)))
		err := c.passOver(ctx, s)
		if ctx.Err() != nil {
			return
		}
		c.report(s, err)
		passed()
		if err == nil && c.restWhileJoined(ctx, s) {
			missingSince = time.Now()
			c.report(s, nil)
			continue
		}
		sleep.For(ctx, max(time.Until(next), c.tuning.soon()))
	}
}

// restWhileJoined waits until an address of the seed goes missing, or it is time
// to look for new ones. It returns false if one is missing to begin with.
func (c *Cluster) restWhileJoined(ctx context.Context, s *seed) (rested bool) {
	resolve := time.After(c.tuning.resolve)
	for ; ; rested = true {
		changed := c.roster.nextChange()
		if slices.ContainsFunc(s.targets, c.isMissing) {
			return rested
		}
		select {
		case <-changed:
		case <-resolve:
			return true
		case <-ctx.Done():
			return false
		}
	}
}

func (c *Cluster) isMissing(target seedTarget) bool {
	return target.answerer != c.boot && !c.roster.hasAddress(target.address) && !c.roster.hasBoot(target.answerer)
}

// passOver looks the seed up and joins its missing addresses, all at once. The
// error is that of the look-up, after which the old addresses are tried.
func (c *Cluster) passOver(ctx context.Context, s *seed) error {
	addresses, err := c.resolveSeed(ctx, s.text)
	if err == nil {
		targets := make([]seedTarget, len(addresses))
		for i, address := range addresses {
			targets[i].address = address
			if known := slices.IndexFunc(s.targets, func(t seedTarget) bool { return t.address == address }); known >= 0 {
				targets[i] = s.targets[known]
			} else if c.isOwn(address) {
				targets[i].answerer = c.boot
			}
		}
		s.targets = targets
	}
	var all sync.WaitGroup
	for i := range s.targets {
		target := &s.targets[i]
		target.err = nil
		if c.isMissing(*target) {
			all.Go(func() {
				target.err = target.try(c, func() (err error) {
					target.answerer, err = c.joinSeed(ctx, target.address)
					return err
				})
			})
		}
	}
	all.Wait()
	return err
}

func (c *Cluster) joinSeed(ctx context.Context, address netip.AddrPort) (ident.ID, error) {
	if c.screen != nil {
		screening, cancel := context.WithTimeout(ctx, c.tuning.step)
		defer cancel()
		if err := c.screen(screening, address.String()); err != nil {
			return ident.ID{}, err
		}
	}
	answerer, err := c.join(ctx, address)
	if err != nil {
		return ident.ID{}, fmt.Errorf("cannot join %s: %w", address, err)
	}
	return answerer, nil
}

// localPort matches the part of a network error that differs for each try.
var localPort = regexp.MustCompile(`:\d+->`)

// report publishes the seed's status, and logs each problem once.
func (c *Cluster) report(s *seed, problem error) {
	status := SeedStatus{Address: s.text}
	own := 0
	for _, target := range s.targets {
		switch {
		case target.answerer == c.boot:
			own++
		case !c.isMissing(target):
			status.Joined = true
		case problem == nil:
			problem = target.err
		}
	}
	status.Joined = status.Joined || own > 0 && own == len(s.targets)
	if !status.Joined && problem != nil {
		status.Problem = tagged.Printable(problem.Error())
	}

	switch kind := localPort.ReplaceAllString(status.Problem, ""); {
	case status.Joined && len(s.logged) > 0:
		clear(s.logged)
		c.log.Info("joined a seed", zap.String("seed", s.text))
	case kind != "" && !s.logged[kind] && len(s.logged) < maxLoggedProblems:
		s.logged[kind] = true
		c.log.Warn("cannot join a seed, and will keep trying", zap.String("seed", s.text), zap.String("problem", status.Problem))
	}
	c.seeds.mu.Lock()
	defer c.seeds.mu.Unlock()
	s.status = status
}
