package forward

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/link"
	"github.com/seamgate/seamgate/internal/testwait"
)

const patience = 30 * time.Second

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// testPort queues frames for a goroutine that hands them to the far endpoint.
type testPort struct {
	paths atomic.Uint64
	wake  chan struct{}

	mu     sync.Mutex
	frames []compat.Frame
}

func (p *testPort) Lend(f *compat.Frame) link.Pressure { return p.Send(f) }

func (p *testPort) NewPath() uint64    { return p.paths.Add(2) }
func (*testPort) Drop(uint64)          {}
func (*testPort) Shed() (uint64, bool) { return 0, false }

func (p *testPort) Send(f *compat.Frame) link.Pressure {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.frames = append(p.frames, *f)
	p.frames[len(p.frames)-1].Payload = bytes.Clone(f.Payload)
	return link.Easy
}

func (p *testPort) Flush() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// wire joins two forwarders, and loses all that follows its first budgetBytes.
type wire struct {
	ends        [2]*Forwarder
	attachments [2]*endpoint.Attachment
	budgetBytes atomic.Int64
	spent       chan struct{}
	stop        chan struct{}
	pumps       sync.WaitGroup
}

func join(a, b *Forwarder, budgetBytes int64) *wire {
	w := &wire{ends: [2]*Forwarder{a, b}, spent: make(chan struct{}, 2), stop: make(chan struct{})}
	w.budgetBytes.Store(budgetBytes)
	var ports [2]*testPort
	for i, f := range w.ends {
		ports[i] = &testPort{wake: make(chan struct{}, 1)}
		ports[i].paths.Store(uint64(i))
		f.endpoint.Lock()
		w.attachments[i] = f.endpoint.Attach(ports[i])
		f.endpoint.Unlock()
	}
	for i, p := range ports {
		w.pumps.Go(func() { w.pump(p, w.attachments[1-i]) })
	}
	return w
}

func (w *wire) pump(from *testPort, to *endpoint.Attachment) {
	for {
		select {
		case <-from.wake:
		case <-w.stop:
			return
		}
		from.mu.Lock()
		frames := from.frames
		from.frames = nil
		from.mu.Unlock()
		for _, f := range frames {
			if left := w.budgetBytes.Add(-int64(len(f.Payload)) - 1); left < 0 {
				if part := int(left) + len(f.Payload); f.Kind == compat.Data && part > 0 {
					head := f.Cut(part)
					to.Frame(&head)
				}
				to.EndBatch()
				w.spent <- struct{}{}
				return
			}
			to.Frame(&f)
		}
		to.EndBatch()
	}
}

func (w *wire) cut() {
	close(w.stop)
	w.pumps.Wait()
	for i, f := range w.ends {
		f.endpoint.Lock()
		w.attachments[i].Detach("cut by the test")
		f.endpoint.Unlock()
	}
}

// pair is a client's forwarder and a server's, and the server's listener.
type pair struct {
	t         *testing.T
	near, far *Forwarder
	wire      *wire
	backend   net.Listener
}

const endless = 1 << 60

func freshAddress(t *testing.T, network string) string {
	if network == Unix {
		return filepath.Join(t.TempDir(), "s")
	}
	return "127.0.0.1:0"
}

func start(t *testing.T, cfg Config) *Forwarder {
	t.Helper()
	f, err := Start(cfg)
	must(t, err)
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func baseConfig(node string) Config {
	return Config{Node: node, ResumeWindow: 10 * time.Minute, MemoryBytes: 64 << 20}
}

func newPair(t *testing.T, network string, adjust ...func(near, far *Config)) *pair {
	t.Helper()
	backend, err := new(net.ListenConfig).Listen(t.Context(), network, freshAddress(t, network))
	must(t, err)
	t.Cleanup(func() { _ = backend.Close() })
	near, far := baseConfig("a"), baseConfig("b")
	near.Forwards = []Forward{{network, freshAddress(t, network), ident.Target{Service: "db", Node: "b"}}}
	far.Exposes = []Expose{{"db", network, backend.Addr().String()}}
	for _, change := range adjust {
		change(&near, &far)
	}
	p := &pair{t: t, near: start(t, near), far: start(t, far), backend: backend}
	p.mend(endless)
	t.Cleanup(p.cut)
	return p
}

func (p *pair) cut() {
	if p.wire != nil {
		p.wire.cut()
		p.wire = nil
	}
}

func (p *pair) mend(budgetBytes int64) {
	p.cut()
	p.wire = join(p.near, p.far, budgetBytes)
}

type stream interface {
	net.Conn
	CloseWrite() error
}

func (p *pair) keep(conn net.Conn, err error) stream {
	p.t.Helper()
	must(p.t, err)
	p.t.Cleanup(func() { _ = conn.Close() })
	must(p.t, conn.SetDeadline(time.Now().Add(patience)))
	return conn.(stream)
}

func (p *pair) tryDial(index int) (net.Conn, error) {
	network, address := TCP, p.near.Status().Forwards[index].Address
	if r := p.near.listeners[index].route; r.network == Unix {
		network, address = Unix, r.address
	}
	return new(net.Dialer).DialContext(p.t.Context(), network, address)
}

func (p *pair) dial() stream   { return p.keep(p.tryDial(0)) }
func (p *pair) accept() stream { return p.keep(p.backend.Accept()) }

// connect returns both ends of a connection that has carried a byte each way.
func (p *pair) connect() (client, server stream) {
	p.t.Helper()
	client, server = p.dial(), p.accept()
	say(p.t, client, server, "c")
	say(p.t, server, client, "s")
	return client, server
}

// wantRefusal dials, and takes a reset that outruns the dial for the same thing.
func (p *pair) wantRefusal() {
	p.t.Helper()
	if conn, err := p.tryDial(0); !errors.Is(err, syscall.ECONNRESET) {
		wantReset(p.t, p.keep(conn, err))
	}
}

func (p *pair) wantIdle() {
	p.t.Helper()
	testwait.Until(p.t, "both forwarders hold nothing", func() bool {
		a, b := p.near.Status(), p.far.Status()
		return a.Open+b.Open+a.MemoryBytes+b.MemoryBytes == 0
	})
}

func say(t *testing.T, from, to net.Conn, text string) {
	t.Helper()
	_, err := io.WriteString(from, text)
	must(t, err)
	hear(t, to, text)
}

func hear(t *testing.T, conn net.Conn, text string) {
	t.Helper()
	got := make([]byte, len(text))
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != text {
		t.Fatalf("read %q, %v; want %q", got, err, text)
	}
}

func wantReset(t *testing.T, conn net.Conn) {
	t.Helper()
	if _, err := io.Copy(io.Discard, conn); !errors.Is(err, syscall.ECONNRESET) {
		t.Fatalf("the stream ended with %v, want a reset", err)
	}
}

func wantRest(t *testing.T, conn net.Conn, want []byte) {
	t.Helper()
	if got, err := io.ReadAll(conn); err != nil || !bytes.Equal(got, want) {
		t.Errorf("read %d bytes and then %v; want the %d that were sent, and their end", len(got), err, len(want))
	}
}

func sendAll(t *testing.T, conn stream, data []byte) {
	_, err := conn.Write(data)
	if err = errors.Join(err, conn.CloseWrite()); err != nil {
		t.Errorf("send: %v", err)
	}
}

func noise(seed byte, sizeBytes int) []byte {
	data := make([]byte, sizeBytes)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// some reports whether any socket of f passes test.
func some(f *Forwarder, test func(*socket) bool) func() bool {
	return func() bool {
		f.endpoint.Lock()
		defer f.endpoint.Unlock()
		for s := f.sockets.Front(); s != nil; s = s.Next() {
			if test(s) {
				return true
			}
		}
		return false
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func onBothNetworks(t *testing.T, test func(t *testing.T, p *pair)) {
	for _, network := range []string{TCP, Unix} {
		t.Run(network, func(t *testing.T) { test(t, newPair(t, network)) })
	}
}
