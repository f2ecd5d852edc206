package gateway

import (
	"io"
	"net"
	"os"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/gateway/internal/accept"
	"github.com/seamgate/seamgate/gateway/internal/sockets"
	"github.com/seamgate/seamgate/internal/control"
	"github.com/seamgate/seamgate/internal/ident"
)

const (
	// maxTickets bounds the sockets that wait to be fetched. Past it a request is
	// ignored, and the client stays on the relay until it asks again.
	maxTickets = 128
	// ticketTime is how long one waits. A library without direct links never comes.
	ticketTime = 3 * time.Second
)

// ticket is one end of a socket pair, held for the client that was told its id.
type ticket struct {
	socket  *os.File
	expires time.Duration
}

// introduce gives two clients the ends of a socket pair, over which they make a
// link of their own. The gateway has no part in that link, so it outlives this boot.
func (g *Gateway) introduce(asker *local, peer ident.ID) {
	g.mu.Lock()
	other := g.services.byInstance[peer]
	if other == nil || other == asker || other.link == nil || len(g.tickets)+2 > maxTickets || g.life.Err() != nil {
		g.mu.Unlock()
		return
	}
	if fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0); err != nil {
		g.log.Debug("cannot introduce two clients", zap.Error(err))
	} else {
		asker.link.Send(control.Introduction{Peer: peer, Ticket: g.issue(fds[0]), Asked: true}.Frame())
		other.link.Send(control.Introduction{Peer: asker.instance, Ticket: g.issue(fds[1])}.Frame())
	}
	g.mu.Unlock()
	other.link.Flush()
}

func (g *Gateway) issue(fd int) ident.ID {
	id := ident.New()
	g.tickets[id] = ticket{socket: os.NewFile(uintptr(fd), "direct link"), expires: g.uptime() + ticketTime}
	return id
}

// redeem answers a connection that began with control.TicketByte.
func (g *Gateway) redeem(a accept.Handshake, conn *net.UnixConn) {
	defer a.Done()
	defer conn.Close()
	defer sockets.CloseAtEnd(a.Ctx, conn)()
	var request [1 + len(ident.ID{})]byte
	if _, err := io.ReadFull(conn, request[:]); err != nil {
		return
	}
	id := ident.ID(request[1:])
	g.mu.Lock()
	t, ok := g.tickets[id]
	delete(g.tickets, id)
	g.mu.Unlock()
	if ok {
		defer t.socket.Close()
		// If this fails, both clients see their socket close and stay on the relay.
		_, _, _ = conn.WriteMsgUnix(request[:1], unix.UnixRights(int(t.socket.Fd())), nil)
	}
}

// expireTickets closes the sockets that nobody fetched, and all once the gateway stops.
func (g *Gateway) expireTickets() {
	for id, t := range g.tickets {
		if g.uptime() > t.expires || g.life.Err() != nil {
			_ = t.socket.Close()
			delete(g.tickets, id)
		}
	}
}
