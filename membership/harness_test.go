package membership

import (
	"bufio"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/testwait"
)

const (
	patience = 30 * time.Second
	never    = time.Hour
)

func TestMain(m *testing.M) {
	// memberlist cannot interrupt a probe: one ends by itself, soon after Stop.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/hashicorp/memberlist.(*Memberlist).probeNode"))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// port stands for the gateway: it owns the sockets, which outlive a boot.
type port struct {
	address  string
	packets  *net.UDPConn
	cluster  atomic.Pointer[Cluster]
	accepted atomic.Int64
	// handover holds connections back while a boot starts, as a backlog would.
	handover sync.RWMutex
}

func newPort(t testing.TB) *port { return newPortOn(t, "127.0.0.1") }

func newPortOn(t testing.TB, ip string) *port {
	for {
		listener := must(net.Listen("tcp", net.JoinHostPort(ip, "0")))
		address := listener.Addr().String()
		packets, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.MustParseAddrPort(address)))
		if err != nil {
			_ = listener.Close()
			continue
		}
		p := &port{address: address, packets: packets}
		t.Cleanup(func() { _ = packets.Close() })
		p.accept(t, listener)
		return p
	}
}

// alias returns another address that leads to the same boot, as a NAT does.
func (p *port) alias(t testing.TB) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	p.accept(t, listener)
	return listener.Addr().String()
}

func (p *port) accept(t testing.TB, listener net.Listener) {
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			p.accepted.Add(1)
			go p.serve(peekedConn{conn, bufio.NewReaderSize(conn, 16)})
		}
	}()
}

func (p *port) serve(conn peekedConn) {
	first, err := conn.reader.Peek(1)
	p.handover.RLock()
	c := p.cluster.Load()
	p.handover.RUnlock()
	if err != nil || c == nil || !IsStream(first[0]) {
		_ = conn.Close()
		return
	}
	c.ServeStream(conn)
}

type peekedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c peekedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// node is one boot, and all that it has reported.
type node struct {
	*Cluster
	member Member
	port   *port
	logs   *observer.ObservedLogs
	cutOff sync.Map // of the ip:port that nothing is sent to

	mu   sync.Mutex
	seen []Event
}

type option func(*Config, *tuning)

func seededBy(seeds ...string) option { return func(c *Config, _ *tuning) { c.Seeds = seeds } }
func keyed(keys ...[]byte) option     { return func(c *Config, _ *tuning) { c.Keys = keys } }

// detecting turns on the failure detector. Without it, and without gossiping,
// only joins carry news, and a loaded machine causes no false death.
func detecting(_ *Config, t *tuning) {
	t.probe, t.gossip = 50*time.Millisecond, 10*time.Millisecond
}

func gossiping(_ *Config, t *tuning) { t.gossip = 10 * time.Millisecond }

func boot(t testing.TB, name string, options ...option) *node {
	return newPort(t).boot(t, name, options...)
}

func (p *port) boot(t testing.TB, name string, options ...option) *node {
	t.Helper()
	core, logs := observer.New(zap.InfoLevel)
	n := &node{port: p, logs: logs}
	config := Config{
		Self:    Member{Node: name, Boot: ident.New(), Address: p.address, Release: "1.0.0", WireMin: 1, WireMax: 2, Transports: []string{"tcp"}},
		Cluster: "test", Packets: p.packets, Log: zap.New(core),
		OnEvent: func(event Event) {
			n.mu.Lock()
			defer n.mu.Unlock()
			n.seen = append(n.seen, event)
		},
	}
	tune := defaultTuning()
	tune.probe, tune.gossip, tune.pushPull, tune.resolve, tune.greet = never, never, never, never, never
	tune.retry, tune.step, tune.farewell = 50*time.Millisecond, 2*patience, 2*patience
	tune.repair = tune.retry
	tune.cut = func(address netip.AddrPort) bool {
		_, cut := n.cutOff.Load(address.String())
		return cut
	}
	for _, apply := range options {
		apply(&config, &tune)
	}
	p.handover.Lock()
	defer p.handover.Unlock()
	n.member, n.Cluster = config.Self, must(start(config, tune))
	p.cluster.Store(n.Cluster)
	t.Cleanup(n.Stop)
	return n
}

// history returns the events of one boot.
func (n *node) history(of *node) []Event {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(n.seen), func(e Event) bool { return e.Member.Boot != of.member.Boot })
}

func (n *node) latest(of *node) Event {
	if events := n.history(of); len(events) > 0 {
		return events[len(events)-1]
	}
	return Event{}
}

func (n *node) await(t testing.TB, of *node, state State) {
	t.Helper()
	testwait.Until(t, n.member.Node+" sees "+of.member.Node+" "+string(state), func() bool { return n.latest(of).State == state })
}

func (n *node) awaitJoined(t testing.TB) {
	t.Helper()
	select {
	case <-n.Joined():
	case <-time.After(patience):
		t.Fatal("the first pass over the seeds never ended")
	}
}

func (n *node) isSeeking(name string) bool {
	n.lost.mu.Lock()
	defer n.lost.mu.Unlock()
	return n.lost.byNode[name] != nil
}

func (n *node) awaitIntroductions(t testing.TB) {
	t.Helper()
	testwait.Until(t, "the introductions are over", n.pending.isIdle)
}

// converge waits until all see each other alive, and no introduction is left to
// do what a test expects of something else.
func converge(t testing.TB, nodes ...*node) {
	t.Helper()
	for _, n := range nodes {
		for _, other := range nodes {
			if n != other {
				n.await(t, other, Alive)
			}
		}
	}
	for _, n := range nodes {
		n.awaitIntroductions(t)
	}
}

func key(fill byte) []byte { return slices.Repeat([]byte{fill}, keyBytes) }

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}

func skipUnlessCI(t *testing.T, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}
