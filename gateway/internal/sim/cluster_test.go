package sim

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/rundir"
	"github.com/seamgate/seamgate/membership"
)

// cluster is gateways and the network between them. Both worlds are built on it.
type cluster struct {
	clock
	t            *testing.T
	seed         uint64
	rng          *rand.Rand
	trace        uint64 // a digest of what has happened
	seen         *coverage
	resumeWindow time.Duration

	// One message in slowOdds is slow, and fewer are lost. Zero is a sound network.
	slowOdds int
	// blocked is a transport that connects nowhere at present.
	blocked fabric.Transport

	boots, live []*gateway // all that ever ran, and those that still do
	sites       int
	// carry, if set, gives a new link real ends that carry frames.
	carry func(dialler, acceptor *side)
	// house, if set, gives a new gateway its run directory.
	house func(g *gateway)
}

// site is where a gateway runs. A restart keeps it, unless the node moves.
type site struct {
	address, shmPath string
	host             int
	rcNetwork        int // zero without a device
	transports       []string
}

func newCluster(t *testing.T, seed uint64, seen *coverage) *cluster {
	return &cluster{t: t, seed: seed, rng: rand.New(rand.NewPCG(seed, 0)), seen: seen, resumeWindow: time.Minute}
}

func pick[T any](c interface{ intN(n int) int }, choices ...T) T {
	return choices[c.intN(len(choices))]
}

func (c *cluster) intN(n int) int { return c.rng.IntN(n) }

func (c *cluster) oneIn(odds int) bool { return odds > 0 && c.rng.IntN(odds) == 0 }

func (c *cluster) upTo(d time.Duration) time.Duration { return time.Duration(c.rng.Int64N(int64(d))) }

func (c *cluster) check(holds bool, format string, args ...any) { // any: as for fmt
	if !holds {
		c.t.Helper()
		c.t.Fatalf("SEAMGATE_SEED=%d, at %v: %s", c.seed, c.now, fmt.Sprintf(format, args...))
	}
}

// logf tells the story of a seed that is replayed.
func (c *cluster) logf(format string, args ...any) { // any: as for fmt
	if c.seen.replaying {
		c.t.Logf("%12v %s", c.now, fmt.Sprintf(format, args...))
	}
}

func (c *cluster) newID() (id ident.ID) {
	binary.LittleEndian.PutUint64(id[:], c.rng.Uint64()|1)
	return id
}

// latency is the time that one message takes.
func (c *cluster) latency() time.Duration {
	if c.oneIn(c.slowOdds) {
		c.seen.happened[slowMessage]++
		return c.upTo(pick(c, 100*time.Millisecond, 500*time.Millisecond, time.Second))
	}
	return c.upTo(2 * time.Millisecond)
}

func (c *cluster) losesMessage() bool { return c.oneIn(c.slowOdds * 8) }

func (c *cluster) newSite(transports ...string) site {
	c.sites++
	return site{
		address: fmt.Sprintf("192.0.2.%d:7400", c.sites), shmPath: rundir.LinkSocket(fmt.Sprint("/run/site", c.sites)),
		host: c.intN(3), rcNetwork: pick(c, 0, 1, 1, 1, 2), transports: transports,
	}
}

// reaches reports whether a transport joins two sites while nothing is wrong.
func (s *site) reaches(other *site, transport fabric.Transport) bool {
	switch {
	case !slices.Contains(s.transports, string(transport)) || !slices.Contains(other.transports, string(transport)):
		return false
	case transport == fabric.Shm:
		return s.host == other.host
	case transport == fabric.RC:
		return s.rcNetwork != 0 && s.rcNetwork == other.rcNetwork
	}
	return true
}

func (s *site) member(node string, boot ident.ID) membership.Member {
	m := membership.Member{
		Node: node, Boot: boot, Address: s.address, Release: "0.1.0", WireMin: 1, WireMax: 2, Transports: s.transports, ShmPath: s.shmPath,
	}
	if s.rcNetwork != 0 {
		m.RCAddress = s.address
	}
	return m
}

// listener returns the gateway at an address, or nil.
func (c *cluster) listener(address string) *gateway {
	if i := slices.IndexFunc(c.live, func(g *gateway) bool { return g.address == address }); i >= 0 {
		return c.live[i]
	}
	return nil
}

// holder returns the boot that should have a node's name: the oldest that lives.
func (c *cluster) holder(node string) *gateway {
	return c.live[slices.IndexFunc(c.live, func(g *gateway) bool { return g.node == node })]
}

func (c *cluster) bootOf(id ident.ID) *gateway {
	return c.boots[slices.IndexFunc(c.boots, func(g *gateway) bool { return g.member.Boot == id })]
}
