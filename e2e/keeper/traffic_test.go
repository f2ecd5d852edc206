package keeper

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/seamgate/seamgate/e2e/harness"
)

const (
	writePace = 10 * time.Millisecond
	// socketBufferBytes keeps small what it takes to block a stream.
	socketBufferBytes = 128 << 10
)

// kind is a use of a connection. Either end may have either manner.
type kind struct {
	name    string
	manners [2]manner
	// resets is said of the first manner.
	resets bool
	// lifetime is the longest that one lasts before the next is opened. Zero is the whole test.
	lifetime time.Duration
}

var kinds = []kind{
	{name: "steady", manners: [2]manner{paced, paced}},
	{name: "ever idle", manners: [2]manner{idle, idle}},
	{name: "ever half-closed", manners: [2]manner{once, idle}},
	{name: "ever blocked", manners: [2]manner{blocked, idle}},
	{name: "short", manners: [2]manner{once, once}, lifetime: 4 * writePace},
	{name: "idle", manners: [2]manner{idle, idle}, lifetime: time.Second},
	{name: "half-closed", manners: [2]manner{once, paced}, lifetime: time.Second},
	{name: "blocked", manners: [2]manner{blocked, paced}, lifetime: 3 * time.Second},
	{name: "reset", manners: [2]manner{once, idle}, resets: true, lifetime: 10 * writePace},
	{name: "reset in use", manners: [2]manner{paced, paced}, resets: true, lifetime: time.Second / 2},
	{name: "reset while blocked", manners: [2]manner{blocked, idle}, resets: true, lifetime: 2 * time.Second},
}

// traffic keeps one flow of each kind going on a TCP route, and on a Unix one.
type traffic struct {
	t       testing.TB
	routes  []*route
	stop    context.CancelFunc
	running sync.WaitGroup
	// cutsAllowed has a connection that is cut counted, and not fail the test.
	cutsAllowed atomic.Bool

	mu       sync.Mutex
	lastID   uint64
	open     map[uint64]*flow
	counts   map[string]int
	bytes    int64
	failures []error
}

// What is counted beside the kinds.
const (
	// A gateway that dies between its accept and its word to the keeper takes that connection with it.
	lostAtAccept = "cut before a byte had crossed"
	cutLater     = "cut"
)

// addTraffic comes before the gateways start.
func (b *bed) addTraffic() *traffic {
	tr := &traffic{t: b.t, open: make(map[uint64]*flow), counts: make(map[string]int)}
	for _, network := range networks {
		tr.routes = append(tr.routes, b.addRoute(network))
	}
	return tr
}

// start returns once the connections that last for the whole test have reached the server.
func (tr *traffic) start(seed uint64) {
	tr.t.Helper()
	var ctx context.Context
	ctx, tr.stop = context.WithCancel(tr.t.Context())
	lasting := 0
	for i, r := range tr.routes {
		go tr.serve(r)
		for j, k := range kinds {
			random := rand.New(rand.NewPCG(seed, uint64(i*len(kinds)+j)))
			tr.running.Go(func() {
				for again := true; again; again = k.lifetime != 0 && ctx.Err() == nil {
					tr.runFlow(ctx, r, k, random)
				}
			})
			if k.lifetime == 0 {
				lasting++
			}
		}
	}
	harness.Eventually(tr.t, "the lasting connections", func() error {
		tr.check()
		arrived := slices.DeleteFunc(tr.flows(), func(f *flow) bool { return f.over != ctx.Done() || !f.arrived.Load() })
		if len(arrived) < lasting {
			return fmt.Errorf("%d of %d have arrived", len(arrived), lasting)
		}
		return nil
	})
	tr.progress()
}

func (tr *traffic) runFlow(ctx context.Context, r *route, k kind, random *rand.Rand) {
	if k.lifetime != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(random.Int64N(int64(k.lifetime))))
		defer cancel()
	}
	f := &flow{kind: k.name, network: r.network, pace: writePace, over: ctx.Done(), served: make(chan error, 1)}
	first := random.IntN(2)
	for i, m := range k.manners {
		l := &f.legs[first^i]
		l.manner, l.resets, l.origin = m, k.resets && i == 0, random.Int64N(patternPeriod)
	}
	tr.mu.Lock()
	tr.lastID++
	f.id, tr.open[tr.lastID] = tr.lastID, f
	tr.mu.Unlock()

	clientErr, serverErr := tr.playClient(r, f), error(nil)
	if f.arrived.Load() {
		serverErr = <-f.served
	}
	tr.record(f, clientErr, serverErr)
	<-f.over
}

// playClient begins with the id, and the server answers that with a byte.
func (tr *traffic) playClient(r *route, f *flow) error {
	conn, err := new(net.Dialer).DialContext(tr.t.Context(), r.network, r.address)
	if err == nil {
		defer tr.adopt(conn)()
		if _, err = conn.Write(binary.BigEndian.AppendUint64(nil, f.id)); err == nil {
			// If the server resets at once, its answer may be dropped with the rest.
			if _, err = io.ReadFull(conn, make([]byte, 1)); err == nil {
				return f.play(conn.(socket), 0)
			}
		}
	}
	if isReset(err) && f.legs[1].resets && f.legs[1].ended.Load() {
		return nil
	}
	if isReset(err) || r.network == "unix" && errors.Is(err, io.EOF) || tr.cutsAllowed.Load() && conn == nil {
		return errors.Join(errCut, err)
	}
	return err
}

// adopt has conn closed by its result, or when the test ends.
func (tr *traffic) adopt(conn net.Conn) (release func()) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetWriteBuffer(socketBufferBytes)
	}
	stop := context.AfterFunc(tr.t.Context(), func() { _ = conn.Close() })
	return func() {
		stop()
		_ = conn.Close()
	}
}

func (tr *traffic) serve(r *route) {
	for {
		conn, err := r.backend.Accept()
		if err != nil {
			return
		}
		go func() {
			defer tr.adopt(conn)()
			var id [8]byte
			// A gateway that dies as it connects leaves a connection with no bytes, and connects again.
			if _, err := io.ReadFull(conn, id[:]); err != nil {
				return
			}
			tr.mu.Lock()
			f := tr.open[binary.BigEndian.Uint64(id[:])]
			again := f == nil || f.arrived.Swap(true)
			if again && !tr.cutsAllowed.Load() {
				tr.failures = append(tr.failures, fmt.Errorf("connection %x has reached the server twice, or after it was cut", id))
			}
			tr.mu.Unlock()
			if again {
				return
			}
			if _, err := conn.Write(id[:1]); err != nil {
				f.served <- errors.Join(errCut, err)
				return
			}
			f.served <- f.play(conn.(socket), 1)
		}()
	}
}

func (tr *traffic) record(f *flow, clientErr, serverErr error) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	delete(tr.open, f.id)
	tr.bytes += f.legs[0].received.Load() + f.legs[1].received.Load()
	onlyCut := func(err error) bool { return err == nil || errors.Is(err, errCut) }
	switch {
	case clientErr == nil && serverErr == nil:
		tr.counts[f.kind]++
	case onlyCut(clientErr) && !f.arrived.Load():
		tr.counts[lostAtAccept]++
	case onlyCut(clientErr) && onlyCut(serverErr) && tr.cutsAllowed.Load():
		tr.counts[cutLater]++
	default:
		tr.failures = append(tr.failures, fmt.Errorf("%v:\nthe client: %s\nthe server: %s", f, fmt.Sprint(clientErr), fmt.Sprint(serverErr)))
	}
}

func (tr *traffic) flows() []*flow {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return slices.Collect(maps.Values(tr.open))
}

// check fails the test if a connection has gone wrong.
func (tr *traffic) check() {
	tr.t.Helper()
	tr.mu.Lock()
	defer tr.mu.Unlock()
	noError(tr.t, errors.Join(tr.failures...))
}

// moved returns a check that passes once the steady streams have carried bytes that were written after this call.
func (tr *traffic) moved() func() error {
	goals := make(map[*leg]int64)
	for _, f := range tr.flows() {
		if f.kind == kinds[0].name {
			goals[&f.legs[0]], goals[&f.legs[1]] = f.legs[0].sent.Load(), f.legs[1].sent.Load()
		}
	}
	return func() error {
		tr.check()
		for l, goal := range goals {
			if l.received.Load() <= goal {
				return fmt.Errorf("a steady stream stands at %d bytes; the open ones are %v", l.received.Load(), tr.flows())
			}
		}
		return nil
	}
}

func (tr *traffic) progress() {
	tr.t.Helper()
	harness.Eventually(tr.t, "the streams to move", tr.moved())
}

// finish has every connection come to its end, and returns how many of each kind there were.
func (tr *traffic) finish() map[string]int {
	tr.t.Helper()
	tr.stop()
	done := make(chan struct{})
	go func() {
		tr.running.Wait()
		close(done)
	}()
	harness.Eventually(tr.t, "every connection to end", func() error {
		if tr.check(); !isClosed(done) {
			return fmt.Errorf("the open ones are %v", tr.flows())
		}
		return nil
	})
	tr.check()
	tr.t.Logf("%d MiB were checked, on these connections: %v", tr.bytes>>20, tr.counts)
	if !tr.cutsAllowed.Load() && tr.counts[kinds[0].name] != len(tr.routes) {
		tr.t.Fatal("a steady connection has not lasted")
	}
	return tr.counts
}
