package forward

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/gateway/internal/keeper"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/listing"
)

// batchAccepts bounds the accepts of one event, so that a storm of connections
// does not starve those that are open.
const batchAccepts = 32

// backlogPatience is how long connections wait in the backlog while no descriptor comes
// free for them. Then they are reset, which also ends a loop that no gateway can see.
const backlogPatience = 3 * time.Second

// listener is the listening socket of one --forward.
type listener struct {
	forwarder *Forwarder
	// route is nil while it takes no connections. A reload may give it another.
	route            *route
	network, address string
	fd               int
	bound            string
	port             uint16 // as bound
	// file is the Unix socket's file, to be removed unless another has taken its place.
	file os.FileInfo
	// provisional is set if it was newly bound for a takeover that may yet fail.
	provisional bool
	// accepting is set while the poller's goroutine uses fd without the lock.
	accepting bool
	// allowed is how many it may accept then.
	allowed int
	// fullSince is when a connection first found no descriptor, or zero if the last found one.
	fullSince time.Duration
	ownDial   ownDial

	item   keeper.Item
	keptAs string
}

// bind returns a listener that has yet to be started. The caller does not hold the lock.
func (f *Forwarder) bind(x Forward) (l *listener, err error) {
	fd, err := f.listenInTime(x)
	if err == nil {
		l, err = f.newListener(x, fd)
	}
	if err != nil {
		return nil, fmt.Errorf("forward %s to %s: %w", display(x.Network, x.Address), x.Target, err)
	}
	return l, nil
}

// newListener owns fd, also when it fails.
func (f *Forwarder) newListener(x Forward, fd int) (*listener, error) {
	l := &listener{forwarder: f, network: x.Network, address: x.Address, fd: fd, bound: display(x.Network, x.Address)}
	if x.Network == Unix {
		l.file, _ = lstat(context.Background(), x.Address) // without it, nothing is removed
	} else if address, ok := localAddress(fd); ok {
		l.bound, l.port = address.String(), address.Port()
	}
	f.endpoint.Lock()
	defer f.endpoint.Unlock()
	if err := f.poller.add(fd, l, wantNothing); err != nil {
		f.poller.discard(fd)
		return nil, err
	}
	return l, nil
}

func (f *Forwarder) startListenerLocked(l *listener, r *route) {
	l.route = r
	f.listeners = append(f.listeners, l)
	f.poller.want(l.fd, wantRead)
}

// close is for a listener with no route. The caller does not hold the lock.
func (l *listener) close() {
	f := l.forwarder
	l.removeFile()
	f.endpoint.Lock()
	defer f.endpoint.Unlock()
	for l.accepting {
		f.setupsDone.Wait()
	}
	l.endCopies()
	f.poller.discard(l.fd)
}

// ready leaves the accepts until the poller's goroutine has released the lock.
func (l *listener) ready(uint32) {
	f := l.forwarder
	if l.route == nil {
		return
	}
	if l.allowed = min(f.descriptorRoom(l.route), batchAccepts); l.allowed > 0 {
		l.fullSince = 0
	} else if l.awaitsDescriptor() {
		l.rest()
		return
	} else {
		l.allowed = 1 // to be reset
	}
	f.beginSetupLocked()
	l.accepting = true
	f.acceptable = append(f.acceptable, l)
}

// awaitsDescriptor reports whether the backlog should go on waiting.
func (l *listener) awaitsDescriptor() bool {
	f := l.forwarder
	now := f.endpoint.Now()
	if l.fullSince == 0 {
		l.fullSince = now
		f.report(l.route, f.descriptorsSpent(l.route))
	}
	return now-l.fullSince < backlogPatience
}

// rest leaves the backlog until the next sweep, since epoll would report it without end.
func (l *listener) rest() {
	l.forwarder.poller.want(l.fd, wantNothing)
	l.forwarder.sweepSoon()
}

// arrival is a socket that has been accepted. On a Unix socket it has no addresses.
type arrival struct {
	fd              int
	client, dialled netip.AddrPort
}

func (l *listener) acceptBatch() {
	f := l.forwarder
	accepted, err := l.acceptWaiting()
	f.endpoint.Lock()
	defer f.endpoint.Unlock()
	defer f.endSetupLocked()
	l.accepting = false
	if l.route == nil {
		// A reload has removed it. These fare as those that were still in the backlog.
		for _, a := range accepted {
			f.poller.discard(a.fd)
		}
		f.setupsDone.Broadcast()
		return
	}
	for _, a := range accepted {
		if err := l.carry(a); err != nil {
			f.poller.discard(a.fd)
			f.report(l.route, err)
		}
	}
	f.keeper.Flush()
	if err != nil {
		f.report(l.route, fmt.Errorf("accept on %s: %w", l.bound, withRemedy(err)))
		l.rest()
	}
}

// acceptWaiting returns the sockets that it accepted, also with an error.
func (l *listener) acceptWaiting() (accepted []arrival, err error) {
	for range l.allowed {
		switch fd, client, err := l.forwarder.calls.accept(l.fd); {
		case err == nil:
			a := arrival{fd: fd, client: client}
			if l.network == TCP {
				a.dialled, _ = localAddress(fd)
			}
			accepted = append(accepted, a)
		case errors.Is(err, unix.EAGAIN):
			return accepted, nil
		case failedAlone(err):
		default:
			return accepted, err
		}
	}
	return accepted, nil
}

// failedAlone reports whether an error of accept concerns only one connection, as accept(2) lists them.
func failedAlone(err error) bool {
	errno, _ := errors.AsType[unix.Errno](err)
	return slices.Contains([]unix.Errno{
		unix.ECONNABORTED, unix.EINTR, unix.ENETDOWN, unix.EPROTO, unix.ENOPROTOOPT, unix.EHOSTDOWN, unix.ENONET, unix.EHOSTUNREACH, unix.ENETUNREACH,
	}, errno)
}

// carry opens a channel for a socket, which has its options from the listener.
func (l *listener) carry(a arrival) error {
	f, r := l.forwarder, l.route
	if err := f.admit(r, false); err != nil {
		return err
	}
	hops, err := l.hops(a)
	if err != nil {
		return err
	}
	s := &socket{forwarder: f, route: r, fd: a.fd, state: carrying}
	if err := f.poller.add(a.fd, s, wantRead); err != nil {
		return err
	}
	conn, err := f.endpoint.Open(channel.Terms{Target: r.target, Kind: channel.Stream, Client: a.client, Dialled: a.dialled, Hops: hops}, r.quota, s)
	if err == nil {
		s.register(conn)
		s.choose()
		s.note()
		s.keep()
	}
	return err
}

// choose has the channel ask each node, if its target has several and none has accepted.
func (s *socket) choose() {
	f, r := s.forwarder, s.route
	if !r.target.Several() || s.conn.Phase() != channel.Connecting {
		return
	}
	r.turn++
	turn := r.turn
	s.conn.Choose(func() ([]string, error) {
		var offers listing.Listing
		if f.cfg.Listing != nil {
			offers = f.cfg.Listing(r.target.Service)
		}
		return offers.Order(r.target, turn), nil
	})
}

func (l *listener) hasFile(path string) bool {
	if l.file == nil {
		return false
	}
	now, err := lstat(context.Background(), path)
	return err == nil && os.SameFile(now, l.file)
}

// removeFile must not be called under the lock.
func (l *listener) removeFile() {
	if l.hasFile(l.address) {
		_ = l.forwarder.calls.remove(l.address) // the next start replaces a stale one
	}
}
