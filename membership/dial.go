package membership

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/seamgate/seamgate/internal/ident"
)

var errWrongKey = errors.New("it shares no gossip key with this node: give both the same --key-file")

// joinAttempt carries a context into memberlist's Join, which takes none, and
// the outcome back out. Only the goroutine that calls Join touches it.
type joinAttempt struct {
	ctx      context.Context
	answerer ident.ID
	err      error
}

// joinTable finds an attempt by a ticket, which Join takes for a member's name
// and passes on to the transport.
type joinTable struct {
	mu       sync.Mutex
	issued   uint64
	byTicket map[string]*joinAttempt
}

func (j *joinTable) add(attempt *joinAttempt) (ticket string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.byTicket == nil {
		j.byTicket = map[string]*joinAttempt{}
	}
	j.issued++
	ticket = strconv.FormatUint(j.issued, 10)
	j.byTicket[ticket] = attempt
	return ticket
}

func (j *joinTable) take(ticket string) *joinAttempt {
	j.mu.Lock()
	defer j.mu.Unlock()
	attempt := j.byTicket[ticket]
	delete(j.byTicket, ticket)
	return attempt
}

// join exchanges all that is known with one address, and returns the boot that
// answered there.
func (c *Cluster) join(ctx context.Context, address netip.AddrPort) (ident.ID, error) {
	attempt := &joinAttempt{ctx: ctx}
	ticket := c.transport.joins.add(attempt)
	defer c.transport.joins.take(ticket)
	_, err := c.list.Join([]string{ticket + "/" + address.String()})
	if attempt.err != nil {
		return ident.ID{}, explainedError{explain(attempt.err).Error(), attempt.err}
	}
	if cause := errors.Unwrap(err); cause != nil {
		err = cause // without the several lines of a list of one
	}
	return attempt.answerer, err
}

// explainedError has the words of explain, and keeps the cause.
type explainedError struct {
	text  string
	cause error
}

func (e explainedError) Error() string { return e.text }
func (e explainedError) Unwrap() error { return e.cause }

// explain words a failed exchange without the local port, so that the same
// fault reads the same each time.
func explain(err error) error {
	var netErr net.Error
	var errno syscall.Errno
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return errors.New("it hung up: check that it is a gateway with the same --cluster")
	case errors.Is(err, errNotGossip):
		return errors.New("it is not a gateway: check the address and the port")
	case errors.As(err, &netErr) && netErr.Timeout():
		return errors.New("it does not answer: check the address and any firewall")
	case errors.As(err, &errno):
		return fmt.Errorf("%w: check that a gateway runs there", errno)
	}
	return err
}

func (t *transport) DialTimeout(address string, timeout time.Duration) (net.Conn, error) {
	return t.DialAddressTimeout(memberlist.Address{Addr: address}, timeout)
}

func (t *transport) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	attempt := t.joins.take(to.Name)
	var hungUp func()
	if attempt == nil {
		attempt, hungUp = &joinAttempt{ctx: t.running}, t.watchProbe(to.Addr)
	}
	conn, err := t.dial(attempt.ctx, to.Addr, timeout)
	if err != nil {
		attempt.err = err
		return nil, err
	}
	release := context.AfterFunc(attempt.ctx, func() { _ = conn.Close() })
	return &dialedConn{Conn: conn, keys: t.keys, attempt: attempt, release: release, hungUp: hungUp}, nil
}

// watchProbe returns what to call if one of memberlist's own streams is closed with
// no answer. A boot does that at once to the TCP ping, which follows an unanswered UDP
// one, if it is meant for another. So a restart shows seconds before the verdict on
// the old boot, and a boot that is only slow or gone causes no join.
func (t *transport) watchProbe(to string) (hungUp func()) {
	start := time.Now()
	return func() {
		// A starved boot hangs up too, but only when its time for the stream is over.
		if address, err := parseAddress(to); err == nil && time.Since(start) < t.tuning.step/2 {
			t.hungUp(address)
		}
	}
}

func (t *transport) dial(ctx context.Context, to string, timeout time.Duration) (net.Conn, error) {
	address, err := parseAddress(to)
	if err != nil {
		return nil, err
	}
	if t.isCut(address) {
		return nil, syscall.ENETUNREACH
	}
	dialer := net.Dialer{Timeout: timeout, KeepAlive: -1}
	return dialer.DialContext(ctx, "tcp", address.String())
}

// dialedConn gives memberlist an answer only once it has been checked.
type dialedConn struct {
	net.Conn
	keys    *keyring
	attempt *joinAttempt
	release func() bool
	hungUp  func() // or nil
	answer  *bytes.Reader
}

func (d *dialedConn) Read(p []byte) (int, error) {
	if d.answer == nil {
		if d.attempt.err = d.readAnswer(); d.attempt.err != nil {
			return 0, d.attempt.err
		}
	}
	return d.answer.Read(p)
}

func (d *dialedConn) readAnswer() error {
	message, err := readSealed(d.Conn, func(int) {})
	if d.hungUp != nil && errors.Is(err, io.EOF) {
		d.hungUp()
	}
	if err != nil {
		return err
	}
	header, sealed := message[:streamHeaderBytes], message[streamHeaderBytes:]
	state, ok := d.keys.open(sealed, slices.Concat(header, []byte(d.keys.cluster)))
	if !ok {
		return errWrongKey
	}
	if start := len(state) - len(ident.ID{}); start >= 0 {
		d.attempt.answerer = ident.ID(state[start:]) // see delegate.LocalState
	}
	d.answer = bytes.NewReader(message)
	return nil
}

// Write closes on failure, which memberlist omits when the label cannot be sent.
func (d *dialedConn) Write(p []byte) (int, error) {
	n, err := d.Conn.Write(p)
	if err != nil {
		d.attempt.err = err
		_ = d.Close()
	}
	return n, err
}

func (d *dialedConn) Close() error {
	d.release()
	return d.Conn.Close()
}
