package e2e

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/fabric/shm"
	"github.com/seamgate/seamgate/fabric/tcp"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/keyring"
	"github.com/seamgate/seamgate/internal/rundir"
	"github.com/seamgate/seamgate/negotiate"
)

// tappedLink records the messages that are sent on it, and may change them first.
type tappedLink struct {
	fabric.Link
	alter    func(msg []byte)
	reserved []byte
	sent     [][]byte
}

func (l *tappedLink) Reserve(sizeBytes int) []byte {
	l.reserved = l.Link.Reserve(sizeBytes)
	return l.reserved
}

func (l *tappedLink) Commit(sizeBytes int) {
	if l.alter != nil {
		l.alter(l.reserved[:sizeBytes])
	}
	l.sent = append(l.sent, bytes.Clone(l.reserved[:sizeBytes]))
	l.Link.Commit(sizeBytes)
}

// ghost is the test itself, as a node that holds the key.
type ghost struct {
	t      *testing.T
	target keyedGateway
	keys   *keyring.Ring
}

func newGhost(t *testing.T) ghost {
	t.Helper()
	g := ghost{t: t, target: startKeyed(t, harness.NewCluster(t), "a", newClusterKey(t))}
	var err error
	g.keys, err = keyring.Load(g.target.keyFile)
	noError(t, err)
	return g
}

func (g ghost) dialTCP() *net.TCPConn {
	g.t.Helper()
	conn, err := net.Dial("tcp", g.target.Address())
	noError(g.t, err)
	g.t.Cleanup(func() { _ = conn.Close() })
	noError(g.t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	return conn.(*net.TCPConn)
}

// dial gets past TLS, so that what is tested is the proof that every transport has.
func (g ghost) dial(transport string) *tappedLink {
	g.t.Helper()
	var link fabric.Link
	var err error
	if transport == "shm" {
		link, err = shm.Dial(harness.Context(g.t), rundir.LinkSocket(g.target.Dir), shm.Options{})
	} else {
		link, err = tcp.Client(harness.Context(g.t), g.dialTCP(), g.keys.ClientTLS(), tcp.Options{})
	}
	noError(g.t, err)
	g.t.Cleanup(func() { _ = link.Close(); link.Free() })
	return &tappedLink{Link: link}
}

func (g ghost) shake(link fabric.Link) error {
	_, err := negotiate.Dial(harness.Context(g.t), link, negotiate.Config{Keys: g.keys, Self: negotiate.Identity{
		Role: negotiate.RoleGateway, Cluster: g.target.Cluster, Node: "ghost", Boot: ident.New(), Release: "1.0.0",
		Wire: negotiate.Range{Min: 1, Max: 2}, Address: harness.Address(g.t),
	}})
	return err
}

// join shows that nothing but the tampering is what gets a handshake refused.
func (g ghost) join(transport string) *tappedLink {
	g.t.Helper()
	link := g.dial(transport)
	noError(g.t, g.shake(link))
	g.target.WaitLog("node has joined", "ghost")
	return link
}

func TestAHandshakeWhoseVersionOfferWasAlteredIsRefused(t *testing.T) {
	t.Parallel()
	for _, transport := range []string{"shm", "tcp"} {
		t.Run(transport, func(t *testing.T) {
			g := newGhost(t)
			link, altered := g.dial(transport), false
			link.alter = func(msg []byte) {
				offer := []byte("1.0.0\x02\x00\x01\x00\x02")
				if at := bytes.Index(msg, offer); at >= 0 {
					msg[at+len(offer)-1], altered = 9, true // a version that is skipped, which leaves wire 1
				}
			}
			refusal, refused := errors.AsType[*negotiate.Refusal](g.shake(link))
			if !altered || !refused || refusal.Cause != negotiate.CauseKey {
				t.Fatalf("altered: %v; the refusal is %v, want one for the proof", altered, refusal)
			}
			g.target.WaitLog("warn", "forged, replayed or altered")
			wantNoMember(t, g.target.Gateway, "ghost")
			g.join(transport)
		})
	}
}

func TestAReplayedHandshakeIsRefused(t *testing.T) {
	t.Parallel()
	for _, transport := range []string{"shm", "tcp"} {
		t.Run(transport, func(t *testing.T) {
			g := newGhost(t)
			recording := g.join(transport).sent
			g.target.Restart(syscall.SIGKILL)

			link, answers := g.dial(transport), make([][]byte, 1)
			for _, msg := range recording {
				link.Commit(copy(link.Reserve(len(msg)), msg))
				link.Flush()
				link.Release()
				_, err := link.Recv(answers)
				noError(t, err)
			}
			noError(t, harness.Mentions(string(answers[0]), "forged, replayed or altered"))
			noError(t, link.Close())
			g.target.WaitLog("warn", "forged, replayed or altered")
			wantNoMember(t, g.target.Gateway, "ghost")
		})
	}
}

type recordedConn struct {
	net.Conn
	sent bytes.Buffer
}

func (c *recordedConn) Write(p []byte) (int, error) {
	c.sent.Write(p)
	return c.Conn.Write(p)
}

func TestReplayedTLSBytesGetNoLink(t *testing.T) {
	t.Parallel()
	g := newGhost(t)
	recorded := &recordedConn{Conn: g.dialTCP()}
	noError(t, tls.Client(recorded, g.keys.ClientTLS()).HandshakeContext(harness.Context(t)))
	g.target.Stop(syscall.SIGKILL)
	g.target.Start("--log-level", "debug")

	conn := g.dialTCP()
	_, err := conn.Write(recorded.sent.Bytes())
	noError(t, err)
	_, _ = io.Copy(io.Discard, conn) // a reset is as good an end as any
	g.target.WaitLog("a connection failed before its handshake", "bad record MAC")
}

func TestAKeyHolderCannotLinkOutsideTLS(t *testing.T) {
	t.Parallel()
	g := newGhost(t)
	link, err := tcp.New(g.dialTCP(), tcp.Options{})
	noError(t, err)
	if err := g.shake(link); err == nil || harness.Mentions(err.Error(), "only inside TLS") != nil {
		t.Fatalf("a plain handshake gave %v, want a refusal that asks for TLS", err)
	}
	wantNoMember(t, g.target.Gateway, "ghost")
}
