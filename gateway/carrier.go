package gateway

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/fabric/shm"
	"github.com/seamgate/seamgate/fabric/tcp"
	"github.com/seamgate/seamgate/internal/rundir"
	"github.com/seamgate/seamgate/membership"
)

// carrier dials peers over one transport. Incoming links go to Gateway.welcome.
type carrier interface {
	transport() fabric.Transport
	// unavailable says why this gateway cannot use the transport now, or is
	// empty. It is called under the gateway's lock, like obstacle.
	unavailable() string
	// obstacle says why it is no use dialling m, or is empty.
	obstacle(m *membership.Member) string
	// dial may return a lease with its error, which the caller ends.
	dial(ctx context.Context, m *membership.Member) (rawLink, error)
}

func (g *Gateway) newCarriers() []carrier {
	return []carrier{shmCarrier{g}, &g.rc, tcpCarrier{g}}
}

// unavailable says why this gateway makes no links over c, or is empty.
func (g *Gateway) unavailable(c carrier) string {
	if !slices.Contains(g.cfg.Transports, c.transport()) {
		return "not in --transports"
	}
	return c.unavailable()
}

// obstacle says why no link to b is tried over c, or is empty.
func (g *Gateway) obstacle(c carrier, b *boot) string {
	if text := g.unavailable(c); text != "" {
		return text
	}
	if !b.gossiped && c.transport() != fabric.TCP {
		return "gossip has not brought the peer's address yet"
	}
	if b.gossiped && !slices.Contains(b.Transports, string(c.transport())) {
		return fmt.Sprintf("not in --transports of node %s", b.Node)
	}
	return c.obstacle(&b.Member)
}

// noTransport says why no transport can even be tried toward p, as when only RC
// is allowed and a device is missing, or is empty.
func (g *Gateway) noTransport(p *peer) string {
	usable := func(c carrier) bool { return g.obstacle(c, p.current) == "" }
	if p.node == g.cfg.Name || len(p.links) > 0 || !p.current.gossiped || slices.ContainsFunc(g.carriers, usable) {
		return ""
	}
	return g.reasons(p, "")
}

const otherHost = "other host"

type shmCarrier struct{ g *Gateway }

func (shmCarrier) transport() fabric.Transport { return fabric.Shm }
func (shmCarrier) unavailable() string         { return "" }

func (c shmCarrier) obstacle(m *membership.Member) string {
	switch {
	case m.ShmPath == "" || m.ShmPath != rundir.LinkSocket(filepath.Dir(m.ShmPath)):
		// A peer's word does not lead this gateway to any other local socket.
		return "the peer advertises no socket"
	case m.ShmPath == rundir.LinkSocket(c.g.cfg.Dir):
		return otherHost
	}
	return ""
}

func (c shmCarrier) dial(ctx context.Context, m *membership.Member) (rawLink, error) {
	options, lease := c.g.linkMemory.leaseShm()
	l, err := shm.Dial(ctx, m.ShmPath, options)
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED):
		err = errors.New(otherHost)
	case errors.Is(err, fs.ErrPermission):
		err = fmt.Errorf("this user may not open %s: widen the peer's --socket-mode", m.ShmPath)
	}
	return rawLink{l, lease}, err
}

// tcpConnectTime is short, because a fresh SYN finds a returning host sooner
// than the kernel's ever rarer repeats of the old one.
const tcpConnectTime = 3 * time.Second

type tcpCarrier struct{ g *Gateway }

func (tcpCarrier) transport() fabric.Transport        { return fabric.TCP }
func (tcpCarrier) unavailable() string                { return "" }
func (tcpCarrier) obstacle(*membership.Member) string { return "" }

func (c tcpCarrier) dial(ctx context.Context, m *membership.Member) (rawLink, error) {
	return c.g.dialTCP(ctx, m.Address)
}

func (g *Gateway) dialTCP(ctx context.Context, address string) (rawLink, error) {
	dialer := net.Dialer{Timeout: tcpConnectTime}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return rawLink{}, err
	}
	tcpConn, _ := conn.(*net.TCPConn)
	options, lease := g.linkMemory.leaseTCP()
	raw := rawLink{lease: lease}
	keys := g.keys.Load()
	if keys == nil {
		raw.Link, err = tcp.New(tcpConn, options)
	} else if raw.Link, err = tcp.Client(ctx, tcpConn, keys.ClientTLS(), options); err != nil && ctx.Err() == nil {
		err = fmt.Errorf("no TLS link to %s: %w: check that both nodes have the same --key-file", address, err)
	}
	return raw, err
}
