package shm

import (
	"net"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/fabric/fabrictest"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func connOf(fd int) (*net.UnixConn, error) {
	file := os.NewFile(uintptr(fd), "socket")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return conn.(*net.UnixConn), nil
}

func socketPair(tb testing.TB) [2]int {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	must(tb, err)
	return fds
}

func connPair(tb testing.TB) (a, b *net.UnixConn) {
	fds := socketPair(tb)
	a, err := connOf(fds[0])
	must(tb, err)
	b, err = connOf(fds[1])
	must(tb, err)
	tb.Cleanup(func() { _, _ = a.Close(), b.Close() })
	return a, b
}

func linkPair(tb testing.TB, clientOpts, serverOpts Options) (client, server fabric.Link) {
	a, b := connPair(tb)
	served := make(chan error, 1)
	go func() {
		var err error
		server, err = Server(tb.Context(), b, serverOpts)
		served <- err
	}()
	client, err := Client(tb.Context(), a, clientOpts)
	must(tb, err)
	must(tb, <-served)
	return client, server
}

func TestLinksKeepTheContract(t *testing.T) {
	for name, opts := range map[string][2]Options{
		"default":       {},
		"smallest ring": {{RingBytes: minRingBytes}, {}},
	} {
		t.Run(name, func(t *testing.T) {
			fabrictest.Run(t, func(t *testing.T) (a, b fabric.Link) { return linkPair(t, opts[0], opts[1]) })
		})
	}
}

func BenchmarkDefault(b *testing.B) {
	fabrictest.Bench(b, func(b *testing.B) (near, far fabric.Link) { return linkPair(b, Options{}, Options{}) })
}
