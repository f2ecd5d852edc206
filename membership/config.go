package membership

import (
	"context"
	"math/rand/v2"
	"net"
	"net/netip"
	"time"

	"go.uber.org/zap"
)

// Config is what Start needs.
type Config struct {
	Self    Member
	Cluster string
	// Seeds are host:port. Without a port, that of Self.Address is used.
	Seeds []string
	// Packets is borrowed until Stop, with its deadlines, and never closed. It
	// must stay in non-blocking mode, which os.File.Fd on a duplicate ends.
	Packets *net.UDPConn
	// Keys are 32 bytes each. The first encrypts, and all decrypt. With none,
	// anyone who knows the cluster's name can read gossip and take part.
	Keys [][]byte
	// Screen, if set, is asked before each join of a seed's ip:port, from
	// several goroutines at once. An error puts the join off. It must return
	// when ctx ends.
	Screen func(ctx context.Context, address string) error
	// OnEvent is called from one goroutine, in order, and may call any method
	// of the Cluster. While it is busy, only the latest event of each boot is
	// kept. Boots at this boot's own address are never reported.
	OnEvent func(Event)
	// Passenger, if set, sends and receives messages of its own through gossip.
	Passenger Passenger
	Log       *zap.Logger
}

// tuning holds what only tests change.
type tuning struct {
	// probe trades idle traffic for the time to notice a death.
	probe time.Duration
	// gossip trades idle wake-ups for the time that news takes to spread.
	gossip time.Duration
	// pushPull is how often a full exchange mends what gossip missed.
	pushPull time.Duration
	// remember is how long memberlist keeps, and gossips to, a dead boot.
	remember time.Duration
	// retry is the usual pause between joins of a missing address.
	retry time.Duration
	// repair is the pause between the joins that repairBudget bounds.
	repair time.Duration
	// greet is how long, after its first member, a boot joins each one it finds.
	greet time.Duration
	// resolve is how often a seed with nothing missing is looked up again.
	resolve time.Duration
	// step bounds each of a look-up, a screening, a dial and a stream.
	step time.Duration
	// farewell bounds the wait for silent members, in Leave and in retire.
	farewell time.Duration

	lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
	// cut, if set, says which addresses nothing is sent to.
	cut func(netip.AddrPort) bool
}

func defaultTuning() tuning {
	return tuning{
		probe:    time.Second,
		gossip:   200 * time.Millisecond,
		pushPull: 30 * time.Second,
		remember: 30 * time.Second,
		retry:    time.Second,
		repair:   2 * time.Second,
		greet:    time.Second,
		resolve:  30 * time.Second,
		step:     3 * time.Second,
		farewell: 500 * time.Millisecond,
		lookup:   net.DefaultResolver.LookupNetIP,
	}
}

// soon is the shortest pause between two joins of one address.
func (t tuning) soon() time.Duration { return t.retry / 10 }

// backOff is the time from one join to the next, for an address that has been
// missing so long. It is short at first, when a restart is most likely, and
// jittered so that the members of a cluster take turns.
func (t tuning) backOff(missing time.Duration) time.Duration {
	pause := min(max(missing/2, t.soon()), t.retry)
	pause = min(max(missing/30, pause), 4*t.retry)
	return pause - rand.N(pause/4) //nolint:gosec // jitter needs no secrecy
}
