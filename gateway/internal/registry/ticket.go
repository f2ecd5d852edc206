package registry

import (
	"io"
	"math"
	"net"
	"os"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/gateway/internal/descriptors"
	"github.com/seamgate/seamgate/internal/control"
	"github.com/seamgate/seamgate/internal/ident"
)

const (
	// maxTickets bounds the sockets that wait to be fetched. Past it a request is
	// ignored, and the client stays on the relay until it asks again.
	maxTickets = 128
	// ticketTime is how long one waits. A library without direct links never fetches its own.
	ticketTime = 3 * time.Second
)

// ticket is one end of a socket pair, held for the client that was told its id.
type ticket struct {
	socket  *os.File
	expires time.Duration
}

// tickets has a lock of its own, which routing never takes.
type tickets struct {
	mu     sync.Mutex
	byID   map[ident.ID]ticket
	closed bool
}

// introduce gives two clients the ends of a socket pair, over which they make a
// link of their own. The gateway has no part in that link, so it outlives this boot.
func (r *Registry) introduce(asker *Client, peer ident.ID) {
	r.mu.Lock()
	other := r.clients[peer]
	r.mu.Unlock()
	if other == nil || other == asker {
		return
	}
	ids, err := r.tickets.issuePair(r.now() + ticketTime)
	if err != nil {
		r.log.Debug("cannot introduce two clients", zap.Error(err))
	}
	if len(ids) == 0 {
		return
	}
	asker.link.Send(control.Introduction{Peer: peer, Ticket: ids[0], Asked: true}.Frame())
	other.link.Send(control.Introduction{Peer: asker.Instance(), Ticket: ids[1]}.Frame())
	other.link.Flush()
}

// Redeem answers a connection that began with control.TicketByte.
func (r *Registry) Redeem(conn *net.UnixConn) {
	var request [1 + len(ident.ID{})]byte
	if _, err := io.ReadFull(conn, request[:]); err != nil {
		return
	}
	if socket := r.tickets.take(ident.ID(request[1:])); socket != nil {
		defer socket.Close()
		// If this fails, both clients see their socket close and stay on the relay.
		_, _, _ = conn.WriteMsgUnix(request[:1], unix.UnixRights(int(socket.Fd())), nil)
	}
}

// issuePair returns two tickets, or none if there is no room for them.
func (t *tickets) issuePair(expires time.Duration) (ids []ident.ID, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed || len(t.byID)+2 > descriptors.Pool(maxTickets) {
		return nil, nil
	}
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	for _, fd := range fds {
		id := ident.New()
		t.byID[id] = ticket{socket: os.NewFile(uintptr(fd), "direct link"), expires: expires}
		ids = append(ids, id)
	}
	return ids, nil
}

// take returns nil for a ticket that is unknown or has expired.
func (t *tickets) take(id ident.ID) *os.File {
	t.mu.Lock()
	defer t.mu.Unlock()
	socket := t.byID[id].socket
	delete(t.byID, id)
	return socket
}

// expire closes the sockets that nobody has fetched in time.
func (t *tickets) expire(now time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, held := range t.byID {
		if now > held.expires {
			_ = held.socket.Close()
			delete(t.byID, id)
		}
	}
}

func (t *tickets) close() {
	t.mu.Lock()
	t.closed = true
	t.mu.Unlock()
	t.expire(math.MaxInt64)
}
