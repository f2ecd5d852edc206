package negotiate

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/keyring"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// testLink is as awkward as fabric.Link allows: it often has no room, spoils
// released messages, and loses what is unread when either end closes.
type testLink struct {
	info    fabric.Info
	in, out chan []byte
	closed  chan struct{}
	close   func()
	// alter, if set, replaces the nth message that this end sends.
	alter func(n int, msg []byte) []byte
	sent  [][]byte

	reserved, lent []byte
	unflushed      [][]byte
	calls          int
}

func newLinks(transport fabric.Transport) (a, b *testLink) {
	info := fabric.Info{Transport: transport, Remote: "the far end", MaxMessageBytes: fabric.MinMessageBytes, Receives: fabric.MinReceives}
	closed := make(chan struct{})
	a = &testLink{info: info, in: make(chan []byte, 64), out: make(chan []byte, 64), closed: closed, close: sync.OnceFunc(func() { close(closed) })}
	return a, &testLink{info: info, in: a.out, out: a.in, closed: closed, close: a.close}
}

func (l *testLink) Info() fabric.Info { return l.info }

func (l *testLink) busy() bool { l.calls++; return l.calls%3 == 1 }

func (l *testLink) Reserve(sizeBytes int) []byte {
	if l.busy() {
		return nil
	}
	l.reserved = make([]byte, sizeBytes)
	return l.reserved
}

func (l *testLink) Commit(sizeBytes int) { l.unflushed = append(l.unflushed, l.reserved[:sizeBytes]) }

func (l *testLink) Flush() bool {
	if len(l.unflushed) > 0 && l.busy() {
		return false
	}
	for _, msg := range l.unflushed {
		if l.sent = append(l.sent, bytes.Clone(msg)); l.alter != nil {
			msg = l.alter(len(l.sent)-1, msg)
		}
		l.out <- bytes.Clone(msg)
	}
	l.unflushed = nil
	return true
}

func (l *testLink) WaitWritable() error {
	select {
	case <-l.closed:
		return io.EOF
	default:
		return nil
	}
}

func (l *testLink) Recv(batch [][]byte) (int, error) {
	if l.lent != nil || len(batch) != 1 {
		panic("Recv without Release, or of more than one message")
	}
	select {
	case l.lent = <-l.in:
		batch[0] = l.lent
		return 1, nil
	case <-l.closed:
		return 0, io.EOF
	}
}

func (l *testLink) Release()     { clear(l.lent); l.lent = nil }
func (l *testLink) Close() error { l.close(); return nil }
func (l *testLink) Free()        { panic("the handshake freed the link") }

type outcome struct {
	Result
	err error
}

func shakeOn(t *testing.T, a, b *testLink, dialler, acceptor Config) (dialled, accepted outcome) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var both sync.WaitGroup
	both.Go(func() { dialled.Result, dialled.err = Dial(ctx, a, dialler) })
	accepted.Result, accepted.err = Accept(ctx, b, acceptor)
	both.Wait()
	return dialled, accepted
}

func shake(t *testing.T, dialler, acceptor Config) (dialled, accepted outcome) {
	a, b := newLinks(fabric.Shm)
	return shakeOn(t, a, b, dialler, acceptor)
}

func gateway(t testing.TB, node string, keys ...string) Config {
	c := Config{Self: Identity{
		Role: RoleGateway, Cluster: "store", Node: node, Boot: ident.New(), Release: "0.3.1",
		Wire: Supported(), Address: node + ":7946", Uptime: time.Hour, ResumeWindow: time.Minute,
	}}
	if len(keys) > 0 {
		var err error
		if c.Keys, err = keyring.Parse([]byte(strings.Join(keys, "\n"))); err != nil {
			t.Fatal(err)
		}
	}
	return c
}

func library(role Role) Config { return Config{Self: Identity{Role: role, Boot: ident.New()}} }

func succeeded(t *testing.T, outcomes ...outcome) {
	t.Helper()
	for _, o := range outcomes {
		if o.err != nil {
			t.Fatal(o.err)
		}
	}
}

func refused(t *testing.T, err error, cause Cause, words ...string) Refusal {
	t.Helper()
	r, ok := errors.AsType[*Refusal](err)
	if !ok || r.Cause != cause {
		t.Fatalf("got %#v, want a refusal for %v", err, cause)
	}
	for _, word := range words {
		if !strings.Contains(r.Text, word) {
			t.Errorf("%q lacks %q", r.Text, word)
		}
	}
	return *r
}

// bothRefused also requires the same text at both ends.
func bothRefused(t *testing.T, dialled, accepted outcome, cause Cause, words ...string) (dialler, acceptor Refusal) {
	t.Helper()
	dialler = refused(t, dialled.err, cause, words...)
	return dialler, refused(t, accepted.err, cause, dialler.Text)
}
