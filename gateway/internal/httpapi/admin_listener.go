package httpapi

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"

	"github.com/seamgate/seamgate/gateway/internal/accept"
	"github.com/seamgate/seamgate/gateway/internal/descriptors"
	"github.com/seamgate/seamgate/gateway/internal/sockets"
)

// maxAdminConnections bounds the admin socket. One more ends the oldest that
// has no request under way, or is refused if all have.
const maxAdminConnections = 128

// adminListener is the admin socket, as a listener that lets in only the gateway's
// own user and root, whatever the socket's mode, and only so many at once.
type adminListener struct {
	*sockets.Listener
	acceptor *accept.Acceptor

	mu      sync.Mutex
	callers []*adminCaller // oldest first
}

type adminCaller struct {
	conn net.Conn
	busy bool
}

func (l *adminListener) Accept() (net.Conn, error) {
	for {
		conn, err := accept.Next(l.acceptor, l.AcceptUnix)
		if err != nil {
			return nil, err
		}
		if err = checkAdministrator(conn); err == nil {
			err = l.admit(conn)
		}
		if err == nil {
			return conn, nil
		}
		l.acceptor.Warner.Warn("the admin socket refused a caller", err.Error(), err.Error())
		go refuseCaller(l.acceptor.Begin(conn), conn, err.Error())
	}
}

func checkAdministrator(conn *net.UnixConn) error {
	cred, err := sockets.PeerCredentials(conn)
	if err == nil && !sockets.IsOwnUserOrRoot(cred.Uid) {
		err = fmt.Errorf("user %d may not administer a gateway of user %d: run this as that user or as root", cred.Uid, os.Geteuid())
	}
	return err
}

// admit counts conn, and closes an idle connection if it needs the room.
func (l *adminListener) admit(conn net.Conn) error {
	limit := descriptors.Pool(maxAdminConnections)
	evicted, ok := l.add(conn, limit)
	if ok && evicted == nil {
		return nil
	}
	full := fmt.Errorf("node %s is at its limit of %d admin connections: end some commands, and try again", l.acceptor.Node, limit)
	if !ok {
		return full
	}
	l.acceptor.WarnEvicted("admin", full.Error())
	_ = evicted.Close()
	return nil
}

func (l *adminListener) add(conn net.Conn, limit int) (evicted net.Conn, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.callers) >= limit {
		i := slices.IndexFunc(l.callers, func(c *adminCaller) bool { return !c.busy })
		if i < 0 {
			return nil, false
		}
		evicted = l.callers[i].conn
		l.callers = slices.Delete(l.callers, i, i+1)
	}
	l.callers = append(l.callers, &adminCaller{conn: conn})
	return evicted, true
}

// track is the server's ConnState.
func (l *adminListener) track(conn net.Conn, state http.ConnState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch i := slices.IndexFunc(l.callers, func(c *adminCaller) bool { return c.conn == conn }); {
	case i < 0:
	case state == http.StateClosed || state == http.StateHijacked:
		l.callers = slices.Delete(l.callers, i, i+1)
	default:
		l.callers[i].busy = state == http.StateActive
	}
}

// refuseCaller answers without parsing anything. It does wait for the request:
// an HTTP client drops an answer that comes sooner.
func refuseCaller(h accept.Handshake, conn *net.UnixConn, reason string) {
	defer h.Done()
	defer conn.Close()
	defer sockets.CloseAtEnd(h.Ctx, conn)()
	if _, err := conn.Read(make([]byte, maxHeaderBytes)); err == nil {
		fmt.Fprintf(conn, "HTTP/1.0 403 Forbidden\r\nContent-Length: %d\r\n\r\n%s", len(reason), reason)
	}
}
