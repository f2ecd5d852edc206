package forward

import (
	"fmt"
	"net/netip"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// An exposed backend may be a forward of the same gateway. That is a chain, or by
// mistake a loop, perhaps through other nodes. So a channel's terms count how often its
// connection has come round, and the count goes from the dial to the listener.
//
// It is kept for the listener and not for the connection, which can be accepted before
// its dial has returned. Another client may thus be given it. That does no harm: without
// a loop, no count exceeds the length of the longest chain.

const (
	maxHops = 16
	// hopsTime is how long a listener remembers a dial.
	hopsTime = time.Second
)

// ownDial is the recent dial, of those that may have led to a listener, with the most hops.
type ownDial struct {
	// address is zero for a Unix socket. Only an accept shows that it is of this host.
	address netip.AddrPort
	hops    uint64
	until   time.Duration
}

// noteDial is called before s connects to b.
func (s *socket) noteDial(b backend) {
	f := s.forwarder
	now := f.endpoint.Now()
	dial := ownDial{hops: min(s.conn.Terms().Hops, maxHops) + 1, until: now + hopsTime}
	dial.address, _ = ipAddress(b.address)
	switch dial.address.Addr() {
	case netip.IPv4Unspecified():
		dial.address = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), dial.address.Port())
	case netip.IPv6Unspecified():
		dial.address = netip.AddrPortFrom(netip.IPv6Loopback(), dial.address.Port())
	}
	for _, l := range f.listeners {
		same := l.network == TCP && l.port == dial.address.Port()
		if b.family == unix.AF_UNIX {
			same = l.network == Unix && filepath.Clean(l.address) == filepath.Clean(s.route.address)
		}
		if same && (dial.hops >= l.ownDial.hops || now >= l.ownDial.until) {
			l.ownDial = dial
		}
	}
}

// hops returns the count for a connection that has been accepted, or an error if it is in a loop.
func (l *listener) hops(a arrival) (uint64, error) {
	dial := l.ownDial
	if dial.hops == 0 || dial.address != a.dialled || l.forwarder.endpoint.Now() >= dial.until {
		return 0, nil
	}
	if dial.hops > maxHops {
		return 0, fmt.Errorf("the forward on %s of node %s leads back to itself through %s: expose the server's own address, not that of a forward",
			l.bound, l.forwarder.cfg.Node, l.route.target)
	}
	return dial.hops, nil
}
