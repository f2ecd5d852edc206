package gateway

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// handshakeTime bounds a connection from its accept or dial to its verdict.
	handshakeTime = 10 * time.Second
	// maxHandshakes bounds the connections of one lobby, which have not proved
	// anything yet. One more ends an old one, so silent ones keep nobody out.
	maxHandshakes = 256
	// The network's lobby has a seat for each seatMemoryBytes of --memory, and at
	// least minHandshakes.
	seatMemoryBytes = 1 << 20
	minHandshakes   = 32
	// descriptorShare divides the limit on descriptors into a lobby's part.
	descriptorShare = 8
)

// arrival is an incoming connection on its way through the handshake.
type arrival struct {
	ctx   context.Context
	leave func() // the lobby
	pid   int    // of a local process, if the kernel can name it here
}

// arrive seats a connection from the network whose source is not known.
func (g *Gateway) arrive() arrival { return g.enterFromNetwork(new(visitor)) }

// arriveOn keeps local processes apart, so that the network cannot crowd them out.
func (g *Gateway) arriveOn(conn net.Conn) arrival {
	if remote, ok := conn.RemoteAddr().(*net.TCPAddr); ok {
		return g.enterFromNetwork(&visitor{source: remote.IP.String(), conn: conn})
	}
	return g.enter(&g.localLobby, "in the run directory", new(visitor), maxHandshakes)
}

func (g *Gateway) enterFromNetwork(v *visitor) arrival {
	seats := min(max(int(g.cfg.MemoryBytes/seatMemoryBytes), minHandshakes), maxHandshakes)
	return g.enter(&g.networkLobby, "from the network", v, seats)
}

func (g *Gateway) enter(l *lobby, where string, v *visitor, seats int) arrival {
	ctx, cancel := context.WithTimeout(g.life, handshakeTime)
	v.cancel = cancel
	seats = affordable(seats)
	for _, evicted := range l.enter(v, seats) {
		evicted.end()
		problem := fmt.Sprintf("node %s is at its limit of %d pending handshakes %s, and closes the oldest", g.cfg.Name, seats, where)
		if evicted.source != "" {
			problem += " of " + evicted.source + ", which has the most"
		}
		g.complain("too many connections say nothing", where+evicted.source, problem)
	}
	return arrival{ctx: ctx, leave: func() {
		cancel()
		l.leave(v)
	}}
}

// affordable lowers seats under a low limit on descriptors, so that strangers
// cannot use them up. The limit is read afresh, since prlimit can change it.
func affordable(seats int) int {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return seats
	}
	return int(min(uint64(seats), max(limit.Cur/descriptorShare, 1)))
}

// lobby holds incoming connections that have yet to say what they want.
type lobby struct {
	mu       sync.Mutex
	visitors []*visitor // oldest first
	bySource map[string]int
}

type visitor struct {
	source string
	cancel context.CancelFunc
	// conn, if set, is closed before the next accept, so that not even a burst
	// holds more descriptors than there are seats.
	conn net.Conn
}

func (v *visitor) end() {
	v.cancel()
	if v.conn != nil {
		_ = v.conn.Close()
	}
}

// enter makes room at the cost of the source that has the most visitors: a host
// that floods pushes out its own connections, and not a distant peer's slow one.
func (l *lobby) enter(v *visitor, seats int) (evicted []*visitor) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.visitors) >= seats {
		oldest := slices.MaxFunc(l.visitors, func(a, b *visitor) int { return l.bySource[a.source] - l.bySource[b.source] })
		l.remove(oldest)
		evicted = append(evicted, oldest)
	}
	if l.bySource == nil {
		l.bySource = make(map[string]int)
	}
	l.visitors = append(l.visitors, v)
	l.bySource[v.source]++
	return evicted
}

// leave may be repeated.
func (l *lobby) leave(v *visitor) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.remove(v)
}

func (l *lobby) remove(v *visitor) {
	if i := slices.Index(l.visitors, v); i >= 0 {
		l.visitors = slices.Delete(l.visitors, i, i+1)
		if l.bySource[v.source]--; l.bySource[v.source] == 0 {
			delete(l.bySource, v.source)
		}
	}
}
