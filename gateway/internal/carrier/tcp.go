package carrier

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/fabric/tcp"
	"github.com/seamgate/seamgate/gateway/internal/sockets"
	"github.com/seamgate/seamgate/internal/keyring"
	"github.com/seamgate/seamgate/negotiate"
)

const (
	// tcpConnectTime is short, because a fresh SYN finds a returning host sooner
	// than the kernel's ever rarer repeats of the old one.
	tcpConnectTime = 3 * time.Second
	// tlsFirstByte begins a TLS handshake record.
	tlsFirstByte = 0x16
)

// WrongKeyError says that a gateway with other keys has connected. TLS refuses
// it before any handshake.
type WrongKeyError struct {
	// Subject is the same for every try of one gateway.
	Subject, Problem string
	// Cause is what TLS said, if it got that far.
	Cause error
}

func (e *WrongKeyError) Error() string {
	if e.Cause != nil {
		return e.Cause.Error()
	}
	return e.Problem
}

// Probe asks who answers at a gateway's address. It always goes over TCP, whose
// port is open for gossip whatever --transports says.
func (s *Set) Probe(ctx context.Context, address string, config negotiate.Config) (negotiate.Identity, error) {
	l, err := s.dialTCP(ctx, address)
	if err != nil {
		return negotiate.Identity{}, err
	}
	defer l.Discard()
	result, err := negotiate.Dial(ctx, l, config)
	return result.Peer, err
}

func (s *Set) dialTCP(ctx context.Context, address string) (Link, error) {
	dialer := net.Dialer{Timeout: tcpConnectTime}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return Link{}, err
	}
	tcpConn, _ := conn.(*net.TCPConn)
	options, lease := s.Memory.LeaseTCP()
	var l fabric.Link
	if keys := s.Keys.Load(); keys == nil {
		l, err = tcp.New(tcpConn, options)
	} else if l, err = tcp.Client(ctx, tcpConn, keys.ClientTLS(), options); err != nil && ctx.Err() == nil {
		err = fmt.Errorf("no TLS link to %s: %w: check that both nodes have the same --key-file", address, err)
	}
	return leased(l, lease, err)
}

// AcceptTCP makes a plain or a TLS link of a connection, which it owns from now
// on. first is the connection's first byte, which is still unread.
func (s *Set) AcceptTCP(ctx context.Context, conn *net.TCPConn, first byte) (Link, error) {
	var l fabric.Link
	var err error
	options, lease := s.Memory.LeaseTCP()
	switch keys := s.Keys.Load(); {
	case first != tlsFirstByte:
		// With a key too: the handshake is what tells the peer that it needs one.
		l, err = tcp.New(conn, options)
	case keys != nil:
		l, err = s.acceptTLS(ctx, conn, keys, options)
	default:
		host := sockets.HostOf(conn.RemoteAddr().String())
		err = &WrongKeyError{Subject: host, Problem: fmt.Sprintf(
			"%s speaks TLS, as a gateway with a cluster key does, and node %s has none: give both the same --key-file", host, s.Node)}
		_ = conn.Close()
	}
	return leased(l, lease, err)
}

// acceptTLS tells a gateway with other keys from a scanner by the fingerprints in
// its hello. Of the failure itself, this end sees only an alert.
func (s *Set) acceptTLS(ctx context.Context, conn *net.TCPConn, keys *keyring.Ring, options tcp.Options) (fabric.Link, error) {
	var theirs []string
	config, host := keys.ServerTLS(), sockets.HostOf(conn.RemoteAddr().String())
	config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		theirs = keyring.Offered(hello)
		return nil, nil //nolint:nilnil // That is how crypto/tls is told to keep config.
	}
	l, err := tcp.Server(ctx, conn, config, options)
	if err != nil && len(theirs) > 0 && !slices.ContainsFunc(theirs, keys.Has) {
		err = &WrongKeyError{Subject: host + theirs[0], Cause: err, Problem: fmt.Sprintf(
			"a gateway at %s holds keys %v, node %s holds %v: give both the same --key-file", host, theirs, s.Node, keys)}
	}
	return l, err
}
