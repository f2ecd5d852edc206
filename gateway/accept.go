package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/fabric/shm"
	"github.com/seamgate/seamgate/fabric/tcp"
	"github.com/seamgate/seamgate/internal/control"
	"github.com/seamgate/seamgate/internal/keyring"
	"github.com/seamgate/seamgate/membership"
	"github.com/seamgate/seamgate/negotiate"
)

const (
	// acceptPause follows a failed accept, as when descriptors have run out.
	acceptPause = 100 * time.Millisecond
	// tlsFirstByte begins a TLS handshake record.
	tlsFirstByte = 0x16
)

func (g *Gateway) acceptTCP() {
	acceptLoop(g, g.sockets.tcp, g.sockets.tcp.AcceptTCP, g.sortTCP)
}

func (g *Gateway) acceptShm() {
	acceptLoop(g, g.sockets.link, g.sockets.link.AcceptUnix, func(a arrival, conn *net.UnixConn) {
		if cred, err := peerCredentials(conn); err == nil {
			a.pid = int(cred.Pid)
		}
		if first, err := peekByte(a.ctx, conn); err == nil && first == control.TicketByte {
			g.redeem(a, conn)
			return
		}
		options, lease := g.linkMemory.leaseShm()
		l, err := shm.Server(a.ctx, conn, options)
		g.welcome(a, rawLink{l, lease}, err)
	})
}

func acceptLoop[Conn net.Conn](g *Gateway, listener io.Closer, accept func() (Conn, error), serve func(arrival, Conn)) {
	closeAtEnd(g.life, listener)
	for {
		conn, err := acceptPatiently(g, accept)
		if err != nil {
			return
		}
		a := g.arriveOn(conn)
		g.work.Go(func() { serve(a, conn) })
	}
}

// acceptPatiently fails only once the listener is closed.
func acceptPatiently[Conn net.Conn](g *Gateway, accept func() (Conn, error)) (Conn, error) {
	for {
		conn, err := accept()
		if err == nil || errors.Is(err, net.ErrClosed) {
			return conn, err
		}
		problem := err.Error()
		if errors.Is(err, unix.EMFILE) {
			problem += ": raise the gateway's limit on descriptors (ulimit -n, or LimitNOFILE)"
		}
		g.complain("cannot accept a connection; still trying", problem, problem)
		time.Sleep(acceptPause)
	}
}

// sortTCP tells gossip, TLS and plain links apart, since they share one port.
func (g *Gateway) sortTCP(a arrival, conn *net.TCPConn) {
	first, err := peekByte(a.ctx, conn)
	if err == nil && membership.IsStream(first) {
		// It keeps its seat: one byte proves nothing.
		defer a.leave()
		defer closeAtEnd(a.ctx, conn)()
		g.cluster.ServeStream(conn)
		return
	}
	var l fabric.Link
	options, lease := g.linkMemory.leaseTCP()
	keys := g.keys.Load()
	switch {
	case err != nil:
		_ = conn.Close()
	case first != tlsFirstByte:
		// With a key too: the handshake is what tells the peer that it needs one.
		l, err = tcp.New(conn, options)
	case keys != nil:
		l, err = g.acceptTLS(a.ctx, conn, keys, options)
	default:
		host := hostOf(conn.RemoteAddr().String())
		err = fmt.Errorf("%s speaks TLS, as a gateway with a cluster key does, and node %s has none: give both the same --key-file", host, g.cfg.Name)
		g.noteWrongKey(host, err.Error())
		_ = conn.Close()
	}
	g.welcome(a, rawLink{l, lease}, err)
}

// acceptTLS tells a gateway with other keys from a scanner by the fingerprints in
// its hello. Of the failure itself, this end sees only an alert.
func (g *Gateway) acceptTLS(ctx context.Context, conn *net.TCPConn, keys *keyring.Ring, options tcp.Options) (fabric.Link, error) {
	var theirs []string
	config, host := keys.ServerTLS(), hostOf(conn.RemoteAddr().String())
	config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		theirs = keyring.Offered(hello)
		return nil, nil //nolint:nilnil // That is how crypto/tls is told to keep config.
	}
	l, err := tcp.Server(ctx, conn, config, options)
	if err != nil && len(theirs) > 0 && !slices.ContainsFunc(theirs, keys.Has) {
		g.noteWrongKey(host+theirs[0], fmt.Sprintf("a gateway at %s holds keys %v, node %s holds %v: give both the same --key-file", host, theirs, g.cfg.Name, keys))
	}
	return l, err
}

// welcome runs the handshake on an incoming link, unless the transport failed
// with err, and then serves the link until it ends.
func (g *Gateway) welcome(a arrival, raw rawLink, err error) {
	if err != nil {
		a.leave()
		raw.lease.end()
		g.log.Debug("a connection failed before its handshake", zap.Error(err))
		return
	}
	result, err := negotiate.Accept(a.ctx, raw, g.handshakeConfig(negotiate.RoleGateway, func(ctx context.Context, peer negotiate.Identity) error {
		return g.admit(ctx, raw, peer)
	}))
	a.leave()
	switch {
	case err != nil:
		g.turnedAway(raw.Info(), err)
		raw.discard()
	case result.Peer.Role == negotiate.RoleClient:
		g.serveClient(raw, result, a.pid)
	case result.Peer.Role == negotiate.RoleGateway:
		g.servePeer(g.addLink(raw, result, false))
	default:
		raw.discard()
	}
}

func (g *Gateway) admit(ctx context.Context, raw rawLink, peer negotiate.Identity) error {
	info := raw.Info()
	switch {
	case info.Transport == fabric.TCP && !info.Encrypted && g.keys.Load() != nil:
		return fmt.Errorf("node %s has a cluster key, and takes TCP links only inside TLS", g.cfg.Name)
	case peer.Role == negotiate.RoleProbe:
		return nil
	case peer.Role == negotiate.RoleClient:
		return raw.lease.admit(peer.Role)
	case !slices.Contains(g.cfg.Transports, info.Transport):
		return fmt.Errorf("node %s does not allow %s: see its --transports", g.cfg.Name, info.Transport)
	}
	if err := raw.lease.admit(peer.Role); err != nil {
		return err
	}
	if err := g.claim(ctx, peer, ""); err != nil {
		return err
	}
	g.awaitOwnDial(peer.Node, info.Transport)
	return nil
}

func (g *Gateway) turnedAway(info fabric.Info, err error) {
	var refusal *negotiate.Refusal
	if errors.As(err, &refusal) && refusal.Cause != negotiate.CauseOther {
		g.update(func() { g.noteRefusal(refusal) })
	} else {
		g.log.Debug("a handshake failed", zap.String("remote", info.Remote), zap.Error(err))
	}
}
