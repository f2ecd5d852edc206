package forward

import (
	"fmt"
	"io"
	"net"

	"github.com/pires/go-proxyproto"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/nowait"
)

const proxyVersion = 2

// proxyHeader returns the PROXY protocol header for a channel. If its terms have no
// pair of addresses the command is LOCAL, and the backend uses those of its own socket.
func proxyHeader(terms channel.Terms) []byte {
	var from, to net.Addr
	if client, dialled := terms.Client.Addr().Unmap(), terms.Dialled.Addr().Unmap(); client.IsValid() && client.BitLen() == dialled.BitLen() {
		from, to = net.TCPAddrFromAddrPort(terms.Client), net.TCPAddrFromAddrPort(terms.Dialled)
	}
	header, _ := proxyproto.HeaderProxyFromAddrs(proxyVersion, from, to).Format() // fails only for mixed families
	return header
}

// writeProxyHeader is called in the hold of the lock that ends dialling. So a takeover
// finds a socket either dialling, with nothing written, or with its whole header.
// A new socket has room for it; one that takes a part is given up.
func (s *socket) writeProxyHeader() error {
	if !s.route.proxyProtocol {
		return nil
	}
	header := proxyHeader(s.conn.Terms())
	n, err := nowait.Write(s.fd, header)
	if err == nil && n < len(header) {
		err = io.ErrShortWrite
	}
	if err != nil {
		return fmt.Errorf("write the PROXY header: %w", err)
	}
	return nil
}
