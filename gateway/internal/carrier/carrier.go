package carrier

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"sync/atomic"
	"syscall"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/fabric/shm"
	"github.com/seamgate/seamgate/gateway/internal/memory"
	"github.com/seamgate/seamgate/gateway/internal/peers"
	"github.com/seamgate/seamgate/internal/keyring"
	"github.com/seamgate/seamgate/internal/rundir"
	"github.com/seamgate/seamgate/membership"
)

// Link is a transport's link before the handshake. Whoever holds it ends its lease.
type Link struct {
	fabric.Link
	Lease *memory.Lease
}

// Discard gives up a link that was never run.
func (l Link) Discard() {
	_ = l.Close() // nothing is left to do about a failure
	l.Free()
	l.Lease.End()
}

// leased joins a transport's result to its lease, which it ends on an error.
func leased(l fabric.Link, lease *memory.Lease, err error) (Link, error) {
	if err != nil {
		lease.End()
		return Link{}, err
	}
	return Link{Link: l, Lease: lease}, nil
}

// Set is the transports of one gateway.
type Set struct {
	Node   string
	Memory *memory.Links
	// Keys holds nil if there is no cluster key.
	Keys atomic.Pointer[keyring.Ring]
	RC   RC
}

// Dial makes a link to a member.
func (s *Set) Dial(ctx context.Context, transport fabric.Transport, m *membership.Member) (Link, error) {
	switch transport {
	case fabric.Shm:
		return s.dialShm(ctx, m.ShmPath)
	case fabric.RC:
		return s.RC.dial(ctx, s.Memory, m.RCAddress)
	default:
		return s.dialTCP(ctx, m.Address)
	}
}

func (s *Set) dialShm(ctx context.Context, path string) (Link, error) {
	options, lease := s.Memory.LeaseShm()
	l, err := shm.Dial(ctx, path, options)
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED):
		err = peers.ErrOtherHost
	case errors.Is(err, fs.ErrPermission):
		err = fmt.Errorf("this user may not open %s: %s", path, rundir.WhyDenied(path))
	}
	return leased(l, lease, err)
}

// AcceptShm makes a link of a connection to the link socket, which it owns from now on.
func (s *Set) AcceptShm(ctx context.Context, conn *net.UnixConn) (Link, error) {
	options, lease := s.Memory.LeaseShm()
	l, err := shm.Server(ctx, conn, options)
	return leased(l, lease, err)
}
