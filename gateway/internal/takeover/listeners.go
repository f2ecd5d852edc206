package takeover

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/gateway/internal/forward"
	"github.com/seamgate/seamgate/gateway/internal/host"
	"github.com/seamgate/seamgate/internal/bounded"
	"github.com/seamgate/seamgate/internal/handover"
	"github.com/seamgate/seamgate/internal/rundir"
)

// dropStrayed closes the listeners that their configured address no longer leads
// to, so that the forwarder binds them anew.
func (c *Candidate) dropStrayed(ctx context.Context, listeners []handover.Listener) []handover.Listener {
	return slices.DeleteFunc(listeners, func(l handover.Listener) bool {
		kept := slices.ContainsFunc(c.Forwarder.Forwards, func(x forward.Forward) bool { return x.Network == l.Network && x.Address == l.Address })
		if !kept || !l.Socket.Valid() || !hasStrayed(ctx, l) {
			return false
		}
		l.Socket.Close()
		return true
	})
}

func hasStrayed(ctx context.Context, l handover.Listener) bool {
	if l.Network == forward.TCP {
		return host.System().Moved(ctx, host.Binding{Address: l.Address, IP: boundIP(l.Socket.FD())})
	}
	if strings.HasPrefix(l.Address, "@") {
		return false
	}
	bound, err := bounded.Call(ctx, host.FileTime, l.Address, func() (bool, error) { return rundir.Bound(l.Address), nil }, nil)
	return err == nil && !bound
}

func boundIP(fd int) netip.Addr {
	name, _ := unix.Getsockname(fd) // nil on failure
	switch a := name.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrFrom4(a.Addr)
	case *unix.SockaddrInet6:
		return netip.AddrFrom16(a.Addr).Unmap()
	}
	return netip.Addr{}
}
