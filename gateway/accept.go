package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/gateway/internal/accept"
	"github.com/seamgate/seamgate/gateway/internal/carrier"
	"github.com/seamgate/seamgate/gateway/internal/peers"
	"github.com/seamgate/seamgate/gateway/internal/sockets"
	"github.com/seamgate/seamgate/internal/control"
	"github.com/seamgate/seamgate/internal/link"
	"github.com/seamgate/seamgate/internal/sleep"
	"github.com/seamgate/seamgate/membership"
	"github.com/seamgate/seamgate/negotiate"
)

// lockLagTime is about how long a dying process's lock may outlast its socket.
// One that lasts longer is found free at a later tick.
const lockLagTime = 10 * time.Millisecond

// serveLinkSocket tells the fetching of a ticket from a link, since they share one socket.
func (g *Gateway) serveLinkSocket(h accept.Handshake, conn *net.UnixConn) {
	defer h.Done()
	var pid int
	if cred, err := sockets.PeerCredentials(conn); err == nil {
		pid = int(cred.Pid)
	}
	if first, err := sockets.PeekByte(h.Ctx, conn); err == nil && first == control.TicketByte {
		defer conn.Close()
		defer sockets.CloseAtEnd(h.Ctx, conn)()
		g.registry.Redeem(conn)
	} else if raw, err := g.carriers.AcceptShm(h.Ctx, conn); err != nil {
		g.mesh.AcceptFailed(err)
	} else {
		g.serveLink(h, raw, pid)
	}
}

// serveTCP tells gossip from a link, since they share one port.
func (g *Gateway) serveTCP(h accept.Handshake, conn *net.TCPConn) {
	defer h.Done()
	if first, err := sockets.PeekByte(h.Ctx, conn); err != nil {
		_ = conn.Close()
		g.mesh.AcceptFailed(err)
	} else if membership.IsStream(first) {
		// Gossip counts as a pending handshake to its end: its first byte proves nothing.
		defer sockets.CloseAtEnd(h.Ctx, conn)()
		g.cluster.ServeStream(conn)
	} else if raw, err := g.carriers.AcceptTCP(h.Ctx, conn, first); err != nil {
		g.mesh.AcceptFailed(err)
	} else {
		g.serveLink(h, raw, 0)
	}
}

// serveLink runs the handshake on an incoming link, and then serves the link until
// it ends. pid is that of a local process, if the kernel can name it here, or zero.
func (g *Gateway) serveLink(h accept.Handshake, raw carrier.Link, pid int) {
	config := g.mesh.HandshakeConfig(negotiate.RoleGateway)
	config.Admit = func(ctx context.Context, peer negotiate.Identity) error { return g.admit(ctx, raw, peer) }
	result, err := negotiate.Accept(h.Ctx, raw, config)
	h.Done()
	switch {
	case err != nil:
		g.mesh.HandshakeFailed(raw.Info().Remote, err)
		raw.Discard()
	case result.Peer.Role == negotiate.RoleClient:
		g.serveClient(raw, result, pid)
	case result.Peer.Role == negotiate.RoleGateway:
		g.mesh.Serve(raw, result)
	default:
		raw.Discard()
	}
}

func (g *Gateway) admit(ctx context.Context, raw carrier.Link, peer negotiate.Identity) error {
	info := raw.Info()
	switch {
	case info.Transport == fabric.TCP && !info.Encrypted && g.carriers.Keys.Load() != nil:
		return fmt.Errorf("node %s has a cluster key, and takes TCP links only inside TLS", g.cfg.Name)
	case peer.Role == negotiate.RoleProbe:
		return nil
	case peer.Role == negotiate.RoleClient:
		return raw.Lease.Admit(peer.Role)
	case !slices.Contains(g.cfg.Transports, info.Transport):
		return fmt.Errorf("node %s does not allow %s: see its --transports", g.cfg.Name, info.Transport)
	}
	if err := raw.Lease.Admit(peer.Role); err != nil {
		return err
	}
	return g.mesh.Admit(ctx, peer, info.Transport)
}

// serveClient relays for an attached client until its link ends.
func (g *Gateway) serveClient(raw carrier.Link, result negotiate.Result, pid int) {
	l := link.New(raw.Link, result.Codec, false, &g.queues)
	client := g.registry.Attach(l, result, pid)
	defer context.AfterFunc(g.life, func() { l.Close(peers.ErrStopping) })()
	listings := g.catalogue.Client(l)
	cause := l.Run(&followingClient{client, l, listings})
	listings.Close()
	raw.Lease.End()
	if names := client.Detach(); len(names) > 0 && !errors.Is(cause, peers.ErrStopping) {
		g.log.Info("services have detached", zap.Strings("services", names), zap.Error(cause))
	}
	// The resumes that follow are held while the client's lock stands.
	if sleep.For(g.life, lockLagTime) {
		g.relay.Retry()
	}
}
