package client_test

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"golang.org/x/net/nettest"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/internal/testbed"
)

type halfCloser interface {
	net.Conn
	CloseWrite() error
}

// connect returns both ends of a stream from dialler to a listener on acceptor.
func connect(t *testing.T, dialler, acceptor *client.Client) (near, far halfCloser) {
	t.Helper()
	l, err := acceptor.Listen("pipe")
	if err != nil {
		t.Fatal(err)
	}
	dialled, err := dialler.Dial(testbed.Context(t), l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	accepted, err := l.Accept()
	if err = errors.Join(err, l.Close()); err != nil {
		t.Fatal(err)
	}
	near, _ = dialled.(halfCloser)
	far, _ = accepted.(halfCloser)
	return near, far
}

func TestAStreamKeepsTheContractOfNetConn(t *testing.T) {
	n := testbed.Start(t, "a")
	dialler, acceptor := n.Attach(), n.Attach()
	nettest.TestConn(t, func() (net.Conn, net.Conn, func(), error) {
		near, far := connect(t, dialler, acceptor)
		return near, far, func() { _, _ = near.Close(), far.Close() }, nil
	})
}

func TestAHalfClosedStreamSurvivesRestarts(t *testing.T) {
	t.Parallel()
	a, b := testbed.Pair(t)
	near, far := connect(t, a.Attach(), b.Attach())
	if err := near.CloseWrite(); err != nil {
		t.Fatal(err)
	}
	if rest, err := io.ReadAll(far); err != nil || len(rest) != 0 {
		t.Fatalf("read %d bytes before the end, error %v", len(rest), err)
	}
	want, written := pattern(3<<20), make(chan error, 1)
	go func() {
		_, err := far.Write(want)
		written <- errors.Join(err, far.Close())
	}()
	got := make([]byte, len(want))
	for i, restart := range []func(){a.Restart, b.Restart, a.Restart} {
		restart()
		if _, err := io.ReadFull(near, got[i<<20:][:1<<20]); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := near.Read(make([]byte, 1)); !errors.Is(err, io.EOF) || !bytes.Equal(got, want) {
		t.Errorf("the stream differs, or ends with %v", err)
	}
	if err := testbed.Receive(t, written); err != nil {
		t.Error(err)
	}
}

func TestACutStreamNeverEndsAsIfItWereWhole(t *testing.T) {
	t.Parallel()
	onPaths(t, []path{relayed, direct}, func(t *testing.T, p path) {
		n := testbed.Start(t, "a")
		acceptor := n.Attach()
		near, far := connect(t, p.attach(n), acceptor)
		// Bytes that meet a move need a replay, which a closed client cannot give.
		p.settle(t, n)
		if _, err := far.Write([]byte("part")); err != nil {
			t.Fatal(err)
		}
		if err := acceptor.Close(); err != nil {
			t.Fatal(err)
		}
		got, err := io.ReadAll(near)
		if string(got) != "part" {
			t.Errorf("read %q", got)
		}
		wantOutcome(t, err, client.ErrOutcomeUnknown)
	})
}

func TestWritingToAClosedStreamFails(t *testing.T) {
	t.Parallel()
	onPaths(t, everyPath, func(t *testing.T, p path) {
		n := testbed.Start(t, "a")
		near, far := connect(t, p.attach(n), n.Attach())
		p.settle(t, n)
		if err := errors.Join(far.Close(), near.SetDeadline(time.Now().Add(testbed.Patience))); err != nil {
			t.Fatal(err)
		}
		var err error
		for err == nil {
			_, err = near.Write([]byte("anyone there?"))
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatal("the writer was never reset")
		}
	})
}

func TestTheWrongKindOfServiceSaysWhatToUse(t *testing.T) {
	t.Parallel()
	n := testbed.Start(t, "a")
	c, ctx := n.Serve("calls", testbed.Echo), testbed.Context(t)
	if _, err := c.Listen("streams"); err != nil {
		t.Fatal(err)
	}
	_, err := c.Dial(ctx, "calls")
	wantOutcome(t, err, client.ErrNotDelivered, "use Call or Send")
	_, err = c.Call(ctx, "streams", nil)
	wantOutcome(t, err, client.ErrNotDelivered, "use Dial")
}
