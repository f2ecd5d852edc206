//go:build rc && cgo && linux

package rc

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/seamgate/seamgate/fabric"
)

const (
	// A connect can fail without an event, as when a rebooted peer reuses the
	// number of a queue pair that this host still knows. Each attempt therefore
	// has a limit, twice that of the one before.
	firstAttemptTimeout = time.Second
	dialAttempts        = 5

	resolveTimeout = 2 * time.Second
	// acceptTimeout bounds how long a peer that falls silent holds budget.
	acceptTimeout = 15 * time.Second
)

var errNoAnswer = errors.New("no answer: check that the RDMA network joins the two hosts")

// Dial makes a link to the fabric at address. It gives up when ctx ends, or
// after half a minute without an answer.
func (f *Fabric) Dial(ctx context.Context, address string) (fabric.Link, error) {
	to, err := parseAddress(address)
	if err != nil {
		return nil, err
	}
	if err := checkRoutable(to.Addr()); err != nil {
		return nil, err
	}
	timeout := firstAttemptTimeout
	for attempt := 1; ; attempt++ {
		l, err := f.attempt(ctx, to, timeout)
		if err == nil {
			return l, nil
		}
		if attempt == dialAttempts || !errors.Is(err, errNoAnswer) && !errors.Is(err, errStale) {
			return nil, fmt.Errorf("connect to %s: %w", to, err)
		}
		// The next attempt may need this one's share of the budget.
		select {
		case <-l.gone:
		case <-ctx.Done():
		case <-time.After(timeout):
		}
		timeout *= 2
	}
}

// attempt returns its link, already discarded, also with an error of the peer's.
func (f *Fabric) attempt(ctx context.Context, to netip.AddrPort, timeout time.Duration) (*link, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	l, err := f.newLink(f.channel.newID)
	if err != nil {
		return nil, err
	}
	if err = l.connect(ctx, to, timeout); err != nil {
		l.discard()
	}
	return l, err
}

func (l *link) connect(ctx context.Context, to netip.AddrPort, timeout time.Duration) error {
	f := l.fabric
	if err := l.id.resolveAddress(f.address.Addr(), to, resolveTimeout); err != nil {
		return fmt.Errorf("resolve the address: %w", err)
	}
	if _, err := l.await(ctx); err != nil {
		return err
	}
	if !f.isOnPort(l.id) {
		return f.movedError() // watchAddress will end the fabric
	}
	if err := l.id.setTOS(f.config.TOS); err != nil {
		return err
	}
	if err := l.id.resolveRoute(resolveTimeout); err != nil {
		return fmt.Errorf("resolve the route: %w", err)
	}
	if _, err := l.await(ctx); err != nil {
		return err
	}
	if err := l.join(false); err != nil {
		return err
	}
	// The steps so far have the kernel's own time limits.
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errNoAnswer)
	defer cancel()
	established, err := l.await(ctx)
	if err != nil {
		return err
	}
	peerSlotBytes, err := parsePrivate(established.data)
	if err != nil {
		return err
	}
	l.describe(peerSlotBytes)
	return nil
}

// await returns the event that completes the current step of the set-up.
func (l *link) await(ctx context.Context) (cmEvent, error) {
	select {
	case event := <-l.steps:
		return event, nil
	case <-ctx.Done():
		return cmEvent{}, context.Cause(ctx)
	case <-l.ended:
	}
	// A peer that sent and closed at once has still left its messages here.
	select {
	case event := <-l.steps:
		if event.kind == cmEstablished {
			return event, nil
		}
	default:
	}
	return cmEvent{}, l.failure()
}

// Accept returns the next link that a peer has made. It fails only when ctx or
// the fabric has ended.
func (f *Fabric) Accept(ctx context.Context) (fabric.Link, error) {
	select {
	case l := <-f.accepted:
		return l, nil
	case <-f.done:
		return nil, f.Err()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (f *Fabric) onConnectRequest(request cmEvent) {
	refuse := func(v verdict) {
		request.id.reject(privateData(v, f.budget.maxLinks))
		request.id.destroy()
	}
	peerSlotBytes, err := parsePrivate(request.data)
	if err != nil {
		refuse(verdictFailed)
		return
	}
	if len(f.backlog) == cap(f.backlog) {
		refuse(verdictBusy)
		return
	}
	switch l, err := f.newLink(func() (cmID, error) { return request.id, nil }); {
	case errors.Is(err, ErrBudgetSpent):
		refuse(verdictSpent)
	case err != nil:
		refuse(verdictFailed)
	default:
		l.describe(peerSlotBytes)
		f.backlog <- struct{}{}
		go func() {
			if !l.accept() {
				l.discard()
			}
			<-f.backlog
		}()
	}
}

// accept reports whether Accept took the link.
func (l *link) accept() bool {
	if l.join(true) != nil {
		l.id.reject(privateData(verdictFailed, 0))
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), acceptTimeout)
	defer cancel()
	if _, err := l.await(ctx); err != nil {
		return false
	}
	select {
	case l.fabric.accepted <- l:
		return true
	case <-l.fabric.done:
		return false
	}
}
