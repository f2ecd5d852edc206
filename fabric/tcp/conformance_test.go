package tcp

import (
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"math/big"
	"net"
	"testing"
	"time"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/fabric/fabrictest"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func connPair(tb testing.TB) (dialled, accepted *net.TCPConn) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(tb, err)
	defer listener.Close()
	dialled, err = net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	must(tb, err)
	accepted, err = listener.AcceptTCP()
	must(tb, err)
	return dialled, accepted
}

func plainPair(tb testing.TB, opts Options) (a, b fabric.Link) {
	dialled, accepted := connPair(tb)
	a, err := New(dialled, opts)
	must(tb, err)
	b, err = New(accepted, opts)
	must(tb, err)
	return a, b
}

// tlsConfig serves either side, and trusts only itself.
func tlsConfig(tb testing.TB) *tls.Config {
	public, private, err := ed25519.GenerateKey(nil)
	must(tb, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), DNSNames: []string{"node"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(nil, template, template, public, private)
	must(tb, err)
	leaf, err := x509.ParseCertificate(der)
	must(tb, err)
	pool := x509.NewCertPool()
	pool.AddCert(leaf)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}},
		RootCAs:      pool, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert, ServerName: "node",
	}
}

func tlsPair(tb testing.TB, opts Options) (a, b fabric.Link) {
	dialled, accepted := connPair(tb)
	config := tlsConfig(tb)
	served := make(chan error, 1)
	go func() {
		var err error
		b, err = Server(tb.Context(), accepted, config, opts)
		served <- err
	}()
	a, err := Client(tb.Context(), dialled, config, opts)
	must(tb, err)
	must(tb, <-served)
	return a, b
}

func TestPlainLinksKeepTheContract(t *testing.T) {
	fabrictest.Run(t, func(t *testing.T) (a, b fabric.Link) { return plainPair(t, Options{}) })
}

func TestTLSLinksKeepTheContract(t *testing.T) {
	fabrictest.Run(t, func(t *testing.T) (a, b fabric.Link) { return tlsPair(t, Options{}) })
}

func TestTheSmallestLinksKeepTheContract(t *testing.T) {
	opts := Options{BufferBytes: maxFrameBytes, Receives: fabric.MinReceives}
	fabrictest.Run(t, func(t *testing.T) (a, b fabric.Link) { return plainPair(t, opts) })
}

func BenchmarkPlain(b *testing.B) {
	fabrictest.Bench(b, func(b *testing.B) (near, far fabric.Link) { return plainPair(b, Options{}) })
}

func BenchmarkTLS(b *testing.B) {
	fabrictest.Bench(b, func(b *testing.B) (near, far fabric.Link) { return tlsPair(b, Options{}) })
}
