package keeper

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/seamgate/seamgate/e2e/harness"
)

// end is one end of a connection that the test drives step by step.
type end struct {
	socket
	t       testing.TB
	network string
	// sent and received are places in the pattern.
	sent, received int64
}

func newEnd(t testing.TB, conn net.Conn, err error) *end {
	t.Helper()
	noError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return &end{socket: conn.(socket), t: t, network: conn.LocalAddr().Network()}
}

func (e *end) Read(p []byte) (int, error) {
	_ = e.SetReadDeadline(time.Now().Add(harness.Patience)) // if this fails, so does the read
	return e.socket.Read(p)
}

func (e *end) Write(p []byte) (int, error) {
	_ = e.SetWriteDeadline(time.Now().Add(harness.Patience))
	return e.socket.Write(p)
}

func (r *route) dial() *end {
	r.t.Helper()
	conn, err := net.Dial(r.network, r.address)
	e := newEnd(r.t, conn, err)
	e.sent = rand.Int64N(patternPeriod)
	e.received = e.sent
	return e
}

// accept comes before the client has sent or received anything.
func (r *route) accept(client *end) pair {
	r.t.Helper()
	noError(r.t, r.backend.SetDeadline(time.Now().Add(harness.Patience)))
	conn, err := r.backend.Accept()
	return join(client, newEnd(r.t, conn, err))
}

func join(client, server *end) pair {
	server.sent, server.received = client.received, client.received
	return pair{client, server}
}

// connect returns a connection that has carried bytes each way.
func (r *route) connect() pair {
	r.t.Helper()
	p := r.accept(r.dial())
	exchange(p)
	return p
}

func connectEach(routes ...*route) (pairs []pair) {
	for _, r := range routes {
		pairs = append(pairs, r.connect())
	}
	return pairs
}

// stepBytes fits into any socket.
const stepBytes = 3000

func (e *end) send() (sent []byte) {
	e.t.Helper()
	sent = patternAt(e.sent, stepBytes)
	_, err := e.Write(sent)
	noError(e.t, err)
	e.sent += stepBytes
	return sent
}

// tryReceive fails the test on a wrong byte, and returns any other error.
func (e *end) tryReceive() error {
	e.t.Helper()
	got := make([]byte, stepBytes)
	n, err := io.ReadFull(e, got)
	if !bytes.Equal(got[:n], patternAt(e.received, n)) {
		e.t.Fatal(wrongBytesError{e.received, n})
	}
	e.received += int64(n)
	return err
}

func (e *end) receive() {
	e.t.Helper()
	noError(e.t, e.tryReceive())
}

func (e *end) wantEnd() {
	e.t.Helper()
	if n, err := e.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		e.t.Fatalf("a %s socket gave %d bytes and %v, want a clean end", e.network, n, err)
	}
}

func (e *end) isCut(err error) bool {
	return errors.Is(err, syscall.ECONNRESET) || e.network == "unix" && errors.Is(err, io.EOF)
}

// wantCut requires a reset with no byte before it. A Unix socket may simply end.
func (e *end) wantCut() {
	e.t.Helper()
	if n, err := e.Read(make([]byte, 1)); !e.isCut(err) {
		e.t.Fatalf("a %s socket gave %d bytes and %v, want a reset", e.network, n, err)
	}
}

// pair is both ends of a connection.
type pair struct{ client, server *end }

func exchange(pairs ...pair) {
	for _, p := range pairs {
		p.client.t.Helper()
		p.client.send()
		p.server.send()
		p.server.receive()
		p.client.receive()
	}
}

// finish requires that each connection works, and then ends in order.
func finish(pairs ...pair) {
	for _, p := range pairs {
		p.client.t.Helper()
		exchange(p)
		noError(p.client.t, p.client.CloseWrite())
		p.server.wantEnd()
		p.server.send()
		noError(p.client.t, p.server.Close())
		p.client.receive()
		p.client.wantEnd()
	}
}

func wantCut(pairs ...pair) {
	for _, p := range pairs {
		p.client.t.Helper()
		p.client.wantCut()
		p.server.wantCut()
	}
}

func (r *route) wantRefused() {
	r.t.Helper()
	conn, err := net.Dial(r.network, r.address)
	if err == nil {
		_ = conn.Close()
	}
	if !errors.Is(err, syscall.ECONNREFUSED) && !errors.Is(err, syscall.ENOENT) {
		r.t.Fatalf("%s gave %v, want no listener", r.address, err)
	}
}

// startBed returns a bed with keepers, and a route of each network.
func startBed(t testing.TB, flags ...string) (*bed, []*route) {
	t.Helper()
	b := newBed(t, flags...)
	routes := b.addRoutes()
	b.start()
	return b, routes
}

func (b *bed) addRoutes() []*route { return []*route{b.addRoute("tcp"), b.addRoute("unix")} }
