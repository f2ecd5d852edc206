package tcp

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"github.com/seamgate/seamgate/fabric"
)

const (
	bindingLabel = "EXPORTER-seamgate-link"
	bindingBytes = 32
	// tlsStateBytes covers the record buffers and keys inside crypto/tls.
	tlsStateBytes = 96 << 10
)

// Client runs the client's side of a TLS 1.3 handshake and returns an
// encrypted link. It takes conn over, and closes it on failure. The context
// bounds the handshake alone.
func Client(ctx context.Context, conn *net.TCPConn, config *tls.Config, opts Options) (fabric.Link, error) {
	return handshake(ctx, conn, config, opts, tls.Client)
}

// Server is the other side of Client.
func Server(ctx context.Context, conn *net.TCPConn, config *tls.Config, opts Options) (fabric.Link, error) {
	return handshake(ctx, conn, config, opts, tls.Server)
}

func handshake(ctx context.Context, conn *net.TCPConn, config *tls.Config, opts Options,
	side func(net.Conn, *tls.Config) *tls.Conn,
) (_ fabric.Link, err error) {
	defer func() {
		if err != nil {
			_ = conn.Close()
		}
	}()
	if config == nil {
		return nil, errors.New("tcp: no TLS configuration: pass one, or use New for a plain link")
	}
	l, err := newLink(conn, opts)
	if err != nil {
		return nil, err
	}
	config = config.Clone()
	config.MinVersion = tls.VersionTLS13
	// A resumed session would skip the check of a key that has since been removed.
	config.SessionTicketsDisabled = true
	config.DynamicRecordSizingDisabled = true

	records := &recordConn{Conn: conn, socket: l.socket, limitBytes: sealedBytes(l.outExtent.limitBytes)}
	session := side(records, config)
	if err := session.HandshakeContext(ctx); err != nil {
		return nil, fmt.Errorf("TLS handshake with %s: %w", l.info.Remote, err)
	}
	state := session.ConnectionState()
	if l.info.Binding, err = state.ExportKeyingMaterial(bindingLabel, nil, bindingBytes); err != nil {
		return nil, fmt.Errorf("TLS handshake with %s: %w", l.info.Remote, err)
	}
	records.established = true
	l.info.Encrypted = true
	l.secure = &secure{session: session, records: records}
	l.source = l.secure
	return l, nil
}

// secure stands between a link's buffers and its socket.
type secure struct {
	session *tls.Conn
	records *recordConn
}

// flush seals more only when the earlier records have gone, which bounds them.
func (s *secure) flush(plain *outbox) (bool, error) {
	if done, err := s.records.flush(); !done || len(plain.buf) == 0 {
		return done, err
	}
	s.records.resize(max(cap(plain.buf), MinBufferBytes))
	for _, chunk := range plain.unsent() {
		if _, err := s.session.Write(chunk); err != nil {
			return false, err
		}
	}
	plain.reset()
	return s.records.flush()
}

// Read waits for one record, and adds those that have arrived behind it.
func (s *secure) Read(p []byte) (int, error) {
	s.records.holdReads = false
	total, err := s.session.Read(p)
	s.records.holdReads = true
	for err == nil && total < len(p) {
		var n int
		n, err = s.session.Read(p[total:])
		total += n
	}
	if errors.Is(err, errHeld) {
		err = nil
	}
	return total, err
}
