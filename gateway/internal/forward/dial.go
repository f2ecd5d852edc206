package forward

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/hostport"
)

// connectTimeout is allowed for a backend's name, and for each of its addresses.
const connectTimeout = 10 * time.Second

// backend is an address to try.
type backend struct {
	family  int
	address unix.Sockaddr
}

// Start implements endpoint.Acceptor. The channel is accepted only once the
// backend has answered, so that a refusal reaches the opener as one.
func (s *socket) Start(conn *endpoint.Conn) {
	s.register(conn)
	s.dial()
}

func (s *socket) dial() {
	f, r := s.forwarder, s.route
	if r.network == Unix {
		s.try([]backend{{unix.AF_UNIX, &unix.SockaddrUnix{Name: r.address}}}, nil)
		return
	}
	host, port, _ := hostport.Split(r.address) // checked at the start
	if host == "" {
		host = "127.0.0.1"
	}
	if ip, err := netip.ParseAddr(host); err == nil && ip.Zone() == "" {
		s.try([]backend{tcpBackend(ip, port)}, nil)
		return
	}
	s.state = resolving
	f.workers.Go(func() {
		backends, err := resolve(f.lookups, host, port)
		if !f.lockWhenRunning() {
			return
		}
		defer f.endpoint.Unlock()
		if s.state == resolving {
			s.try(backends, err)
		}
	})
}

func resolve(ctx context.Context, host string, port uint16) ([]backend, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	backends := make([]backend, len(ips))
	for i, ip := range ips {
		backends[i] = tcpBackend(ip, port)
	}
	return backends, err
}

func tcpBackend(ip netip.Addr, port uint16) backend {
	if ip = ip.Unmap(); ip.Is4() {
		return backend{unix.AF_INET, &unix.SockaddrInet4{Addr: ip.As4(), Port: int(port)}}
	}
	address := &unix.SockaddrInet6{Addr: ip.As16(), Port: int(port)}
	if ip.Zone() != "" {
		if device, err := net.InterfaceByName(ip.Zone()); err == nil {
			address.ZoneId = uint32(device.Index)
		}
	}
	return backend{unix.AF_INET6, address}
}

// try connects to the first of backends, or refuses the channel for cause if
// there is none.
func (s *socket) try(backends []backend, cause error) {
	f, r := s.forwarder, s.route
	s.closeSocket()
	if len(backends) == 0 {
		err := fmt.Errorf("node %s cannot connect to %s, the backend of %s: %w",
			f.cfg.Node, display(r.network, r.address), r.target.Service, withRemedy(cause))
		f.report(r, err)
		s.conn.End(channel.Refused, err.Error())
		s.release()
		return
	}
	s.state, s.backends, s.deadline = dialling, backends, f.endpoint.Now()+connectTimeout
	s.connect()
}

func (s *socket) tryNext(cause error) {
	if s.backends == nil {
		// The connect was begun before a takeover, and the backend may have other addresses.
		s.closeSocket()
		s.dial()
		return
	}
	s.try(s.backends[1:], cause)
}

func (s *socket) connected() {
	if err := pendingError(s.fd); err != nil {
		s.tryNext(err)
		return
	}
	if x := s.forwarder.exposes[s.route.target.Service]; x != nil && x.unfit != "" && s.conn.Terms().Choosing {
		s.abort(s.forwarder.unfitText(x)) // it has turned unfit meanwhile, and the opener asks on
		return
	}
	if err := s.writeProxyHeader(); err != nil {
		s.tryNext(err)
		return
	}
	s.state, s.backends, s.deadline = carrying, nil, 0
	s.conn.Accept(0)
}

// Tick implements endpoint.Owner.
func (s *socket) Tick(now time.Duration) bool {
	if s.state == dialling && now >= s.deadline {
		s.tryNext(fmt.Errorf("no answer within %v", connectTimeout))
	}
	s.watchHalfClosed(now)
	return false
}
