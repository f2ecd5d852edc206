package descriptors

import (
	"math"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Remedy is what an operator can do about a lack of descriptors.
const Remedy = "raise the gateway's limit on open files (ulimit -n, LimitNOFILE)"

const (
	// A pool holds what has proved nothing yet, or is soon gone. There is one each for
	// handshakes from the network, commands, --http and tickets, and local handshakes count twice.
	pools, poolShare, maxPool = 6, 16, 256
	// The gateway keeps minOwn, and a share of the limit, for its files, listeners,
	// dials and look-ups, and for starting a successor.
	minOwn, ownShare, maxOwnShare = 24, 32, 512
	// The forwarder's journal and the way to the keeper take two each while they are replaced.
	keeping = 4
	// What is left goes to the parties, and a reserve is a share of that.
	reserveShare, minReserve, maxReserve = 16, 4, 1024
)

// keepTime is the default resume window.
const keepTime = time.Minute

// Party is a kind of user that keeps its descriptors for long.
type Party int

// The parties.
const (
	Peers   Party = iota // links to other gateways
	Clients              // links to local services
	Sockets              // forwarded and exposed connections, and their listeners and checks
	parties
)

// Limit returns how many descriptors the process may have open.
func Limit() int {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}

// Pool lowers the size of a pool to what the limit affords.
func Pool(size int) int { return min(size, poolSize(Limit())) }

func poolSize(limit int) int { return min(max(limit/poolShare, 2), maxPool) }

// Account counts what each party holds. The zero value is ready. Parties that are
// admitted at one instant may overshoot a little, which the gateway's own part absorbs.
type Account struct {
	// FixedLimit, if set, stands in for the limit of the process.
	FixedLimit int

	mu   sync.Mutex
	held [parties]int
	// kept is what links held before they ended, or what is expected of them.
	kept [parties]claim
}

type claim struct {
	count int
	until time.Time
}

// Limit returns the limit that the account divides.
func (a *Account) Limit() int {
	if a.FixedLimit > 0 {
		return a.FixedLimit
	}
	return Limit()
}

// Add counts the descriptors of a link, or with a negative count, its end. They are
// then kept from the other parties for keepTime, since most links are made again.
func (a *Account) Add(p Party, count int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if count < 0 {
		a.keepLocked(p, a.held[p])
	}
	a.held[p] += count
}

// Expect keeps count descriptors for p, as if its links had just ended.
func (a *Account) Expect(p Party, count int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.keepLocked(p, count)
}

func (a *Account) keepLocked(p Party, count int) {
	if now := time.Now(); count >= a.kept[p].count || now.After(a.kept[p].until) {
		a.kept[p] = claim{count, now.Add(keepTime)}
	}
}

// Set says how many p holds.
func (a *Account) Set(p Party, count int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.held[p] = count
}

// Held returns how many p holds.
func (a *Account) Held(p Party) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.held[p]
}

// Room returns how many more p may open. Each party is sure of one reserve. Beyond
// that, sockets leave two reserves free and clients one, however many links there are:
// a link is often replaced while it is still open.
func (a *Account) Room(p Party) int {
	limit, now := a.Limit(), time.Now()
	shared := max(limit-pools*poolSize(limit)-minOwn-keeping-min(limit/ownShare, maxOwnShare), 4*minReserve)
	reserve := min(max(shared/reserveShare, minReserve), maxReserve)

	a.mu.Lock()
	defer a.mu.Unlock()
	taken := a.held
	for other, kept := range a.kept {
		if Party(other) != p && now.Before(kept.until) {
			taken[other] = max(taken[other], kept.count)
		}
	}
	owed := func(p Party) int { return max(reserve-taken[p], 0) }
	free := shared - taken[Peers] - taken[Clients] - taken[Sockets]
	switch p {
	case Peers:
		free -= owed(Clients) + owed(Sockets)
	case Clients:
		free -= reserve + owed(Sockets)
	default:
		free -= 2 * reserve
	}
	if kept := a.kept[p]; now.Before(kept.until) {
		free = max(free, min(kept.count-taken[p], shared-a.held[Peers]-a.held[Clients]-a.held[Sockets]))
	}
	return max(free, owed(p))
}
