package forward

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/hostport"
)

// connectTimeout is allowed for a backend's name, and for each of its addresses.
const connectTimeout = 10 * time.Second

// Start implements endpoint.Acceptor. The channel is accepted only once the
// backend has answered, so that a refusal reaches the opener as one.
func (s *socket) Start(conn *endpoint.Conn) {
	s.register(conn)
	s.dial()
}

func (s *socket) dial() {
	f, r := s.forwarder, s.route
	if r.network == Unix {
		s.try([]backend{{family: unix.AF_UNIX, address: &unix.SockaddrUnix{Name: r.address}}}, nil)
		return
	}
	host, port, _ := hostport.Split(r.address) // checked at the start
	if ip, err := netip.ParseAddr(cmp.Or(host, "127.0.0.1")); err == nil && ip.Zone() == "" {
		s.try(inOrder([]backend{tcpBackend(ip, port, 0)}), nil)
		return
	}
	s.state = resolving
	f.workers.Go(func() {
		backends, err := resolve(f.lookups, f.calls.lookup, host, port)
		if !f.lockWhenRunning() {
			return
		}
		defer f.endpoint.Unlock()
		if s.state == resolving {
			s.try(backends, err)
		}
	})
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
	if backends[0].brief && len(backends) > 1 {
		s.deadline = f.endpoint.Now() + fallbackDelay
	}
	s.connect()
}

func (s *socket) tryNext(cause error) {
	if s.backends == nil {
		// The connect was begun before a takeover, and the backend may have other addresses.
		s.closeSocket()
		s.dial()
		return
	}
	// The first address is the one that the operator expects to hear of.
	rest := s.backends[1:]
	if cause = cmp.Or(s.backends[0].earlier, cause); len(rest) > 0 {
		rest[0].earlier = cause
	}
	s.try(rest, cause)
}

// timedOut turns to the next address. One that has had only a moment gets another turn.
func (s *socket) timedOut() {
	if len(s.backends) < 2 || !s.backends[0].brief {
		s.tryNext(fmt.Errorf("no answer within %v", connectTimeout))
		return
	}
	again := s.backends[0]
	s.backends[1].earlier, again.brief = again.earlier, false
	s.try(append(s.backends[1:], again), nil)
}

// checkConnect returns why the connect failed. A backend that accepted and then reset
// has not failed it: it may have said why.
func (s *socket) checkConnect() error {
	err := pendingError(s.fd)
	if wasReset(err) {
		s.tookError(err)
		return nil
	}
	// If nothing listens on a local port, the kernel may pick that port as the source.
	if err == nil && s.route.network == TCP {
		if local, ok := localAddress(s.fd); ok && local == peerAddress(s.fd) {
			return unix.ECONNREFUSED
		}
	}
	return err
}

func wasReset(err error) bool { return errors.Is(err, unix.ECONNRESET) || errors.Is(err, unix.EPIPE) }

func (s *socket) connected() {
	if err := s.checkConnect(); err != nil {
		s.tryNext(err)
		return
	}
	if x := s.forwarder.exposes[s.route.target.Service]; x != nil && x.unfit != "" && s.conn.Terms().Choosing {
		s.abort(s.forwarder.unfitText(x)) // it has turned unfit meanwhile, and the opener asks on
		return
	}
	if err := s.writeProxyHeader(); wasReset(err) {
		s.tookError(err)
	} else if err != nil {
		s.tryNext(err)
		return
	}
	s.state, s.backends, s.deadline = carrying, nil, 0
	s.keep()
	s.forwarder.keeper.Flush()
	s.conn.Accept(0)
	s.note() // with no path, there was no frame
}

// Tick implements endpoint.Owner.
func (s *socket) Tick(now time.Duration) bool {
	if s.state == dialling && now >= s.deadline {
		s.timedOut()
	}
	s.watchIdle()
	s.watchHalfClosed(now)
	s.watchStalled(now)
	return false
}
