package health

import (
	"context"
	"net"
)

// Backend is an exposed server.
type Backend struct {
	Network, Address string
	// Header, if set, is what the server expects first on each connection.
	Header string
}

// Connect says why the server accepts no connection.
func (b Backend) Connect(ctx context.Context) error {
	conn, err := b.dial(ctx)
	if err == nil {
		_ = conn.Close() // it has answered
	}
	return err
}

func (b Backend) dial(ctx context.Context) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, b.Network, b.Address)
	if err != nil || b.Header == "" {
		return conn, err
	}
	// A new socket has room for it, so this does not wait.
	if _, err := conn.Write([]byte(b.Header)); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}
