package tcp

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"strings"
	"testing"
)

func TestEachTLSLinkHasABindingOfItsOwn(t *testing.T) {
	a, b := tlsPair(t, Options{})
	c, d := tlsPair(t, Options{})
	closeLater(t, a, b, c, d)
	if info := a.Info(); !info.Encrypted || len(info.Binding) != 32 || bytes.Equal(info.Binding, c.Info().Binding) {
		t.Fatalf("%+v and %+v", info, c.Info())
	}
}

func TestTheServerRefusesOldTLSAndStrangers(t *testing.T) {
	config := tlsConfig(t)
	old, stranger := config.Clone(), config.Clone()
	old.MaxVersion = tls.VersionTLS12
	stranger.Certificates = tlsConfig(t).Certificates
	for want, client := range map[string]*tls.Config{"unsupported versions": old, "unknown authority": stranger} {
		dialled, accepted := connPair(t)
		done := make(chan error)
		go func() { done <- tls.Client(dialled, client).HandshakeContext(t.Context()) }()
		if _, err := Server(t.Context(), accepted, config, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		t.Logf("the client saw: %v", <-done)
		must(t, dialled.Close())
	}
}

func TestTheContextEndsASilentHandshake(t *testing.T) {
	dialled, accepted := connPair(t)
	defer accepted.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = accepted.Read(make([]byte, 1))
		cancel()
	}()
	if _, err := Client(ctx, dialled, tlsConfig(t), Options{}); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}

// A forged record makes crypto/tls write an alert from inside its Read.
func TestAForgedRecordEndsALinkWhoseSocketIsFull(t *testing.T) {
	a, b := tlsPair(t, Options{})
	closeLater(t, a, b)
	fill(a)
	for a.Reserve(1000) != nil {
		a.Commit(1000)
	}
	full := a.(*link)
	heldBytes := cap(full.out.buf) + cap(full.secure.records.out.buf) + full.inExtent.limitBytes + tlsStateBytes
	if heldBytes > MemoryBytes(Options{}) {
		t.Errorf("holds %d bytes, more than the stated %d", heldBytes, MemoryBytes(Options{}))
	}
	write(t, b.(*link).socket.conn, "\x17\x03\x03\x00\x20"+strings.Repeat("x", 32))
	if _, err := a.Recv(make([][]byte, 1)); err == nil || !strings.Contains(err.Error(), "bad record MAC") {
		t.Fatalf("got %v", err)
	}
}

func TestRecordsThatCannotBeSentAreBounded(t *testing.T) {
	records := &recordConn{established: true, limitBytes: 100}
	_, first := records.Write(make([]byte, 100))
	if _, second := records.Write([]byte{0}); first != nil || !errors.Is(second, errControlFlood) {
		t.Fatalf("got %v, then %v", first, second)
	}
}
