package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/fabric/shm"
	"github.com/seamgate/seamgate/fabric/tcp"
	"github.com/seamgate/seamgate/gateway/internal/accept"
	"github.com/seamgate/seamgate/gateway/internal/sockets"
	"github.com/seamgate/seamgate/internal/control"
	"github.com/seamgate/seamgate/internal/keyring"
	"github.com/seamgate/seamgate/membership"
	"github.com/seamgate/seamgate/negotiate"
)

// tlsFirstByte begins a TLS handshake record.
const tlsFirstByte = 0x16

func (g *Gateway) acceptTCP() {
	accept.Loop(g.acceptor, g.sockets.TCP, g.sockets.TCP.AcceptTCP, g.sortTCP)
}

func (g *Gateway) acceptShm() {
	accept.Loop(g.acceptor, g.sockets.Link, g.sockets.Link.AcceptUnix, func(a accept.Handshake, conn *net.UnixConn) {
		var pid int
		if cred, err := sockets.PeerCredentials(conn); err == nil {
			pid = int(cred.Pid)
		}
		if first, err := sockets.PeekByte(a.Ctx, conn); err == nil && first == control.TicketByte {
			g.redeem(a, conn)
			return
		}
		options, lease := g.linkMemory.leaseShm()
		l, err := shm.Server(a.Ctx, conn, options)
		g.welcome(a, rawLink{l, lease}, pid, err)
	})
}

// sortTCP tells gossip, TLS and plain links apart, since they share one port.
func (g *Gateway) sortTCP(a accept.Handshake, conn *net.TCPConn) {
	first, err := sockets.PeekByte(a.Ctx, conn)
	if err == nil && membership.IsStream(first) {
		// Gossip counts as a pending handshake to its end: its first byte proves nothing.
		defer a.Done()
		defer sockets.CloseAtEnd(a.Ctx, conn)()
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
		l, err = g.acceptTLS(a.Ctx, conn, keys, options)
	default:
		host := sockets.HostOf(conn.RemoteAddr().String())
		err = fmt.Errorf("%s speaks TLS, as a gateway with a cluster key does, and node %s has none: give both the same --key-file", host, g.cfg.Name)
		g.noteWrongKey(host, err.Error())
		_ = conn.Close()
	}
	g.welcome(a, rawLink{l, lease}, 0, err)
}

// acceptTLS tells a gateway with other keys from a scanner by the fingerprints in
// its hello. Of the failure itself, this end sees only an alert.
func (g *Gateway) acceptTLS(ctx context.Context, conn *net.TCPConn, keys *keyring.Ring, options tcp.Options) (fabric.Link, error) {
	var theirs []string
	config, host := keys.ServerTLS(), sockets.HostOf(conn.RemoteAddr().String())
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
// with err, and then serves the link until it ends. pid is that of a local
// process, if the kernel can name it here, or zero.
func (g *Gateway) welcome(a accept.Handshake, raw rawLink, pid int, err error) {
	if err != nil {
		a.Done()
		raw.lease.end()
		g.log.Debug("a connection failed before its handshake", zap.Error(err))
		return
	}
	result, err := negotiate.Accept(a.Ctx, raw, g.handshakeConfig(negotiate.RoleGateway, func(ctx context.Context, peer negotiate.Identity) error {
		return g.admit(ctx, raw, peer)
	}))
	a.Done()
	switch {
	case err != nil:
		g.turnedAway(raw.Info(), err)
		raw.discard()
	case result.Peer.Role == negotiate.RoleClient:
		g.serveClient(raw, result, pid)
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
