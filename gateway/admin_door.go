package gateway

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
)

const (
	// maxAdminConnections bounds the admin socket. One more ends the oldest that
	// has no request under way, or is refused if all have.
	maxAdminConnections = 128
	// maxAdminHeaderBytes bounds a request, which has no body.
	maxAdminHeaderBytes = 16 << 10
)

// adminDoor is the admin socket, as a listener that lets in only the gateway's
// own user and root, whatever the socket's mode, and only so many at once.
type adminDoor struct {
	*net.UnixListener
	g *Gateway

	mu      sync.Mutex
	callers []*adminCaller // oldest first
}

type adminCaller struct {
	conn net.Conn
	busy bool
}

func (d *adminDoor) Accept() (net.Conn, error) {
	for {
		conn, err := acceptPatiently(d.g, d.AcceptUnix)
		if err != nil {
			return nil, err
		}
		if err = checkAdministrator(conn); err == nil {
			err = d.seat(conn)
		}
		if err == nil {
			return conn, nil
		}
		d.g.complain("the admin socket refused a caller", err.Error(), err.Error())
		go refuseCaller(d.g.arriveOn(conn), conn, err.Error())
	}
}

func checkAdministrator(conn *net.UnixConn) error {
	cred, err := peerCredentials(conn)
	if err == nil && !isOwnUserOrRoot(cred.Uid) {
		err = fmt.Errorf("user %d may not administer a gateway of user %d: run this as that user or as root", cred.Uid, os.Geteuid())
	}
	return err
}

func (d *adminDoor) seat(conn net.Conn) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if seats := affordable(maxAdminConnections); len(d.callers) >= seats {
		limit := fmt.Errorf("node %s is at its limit of %d admin connections: end some commands, and try again", d.g.cfg.Name, seats)
		i := slices.IndexFunc(d.callers, func(c *adminCaller) bool { return !c.busy })
		if i < 0 {
			return limit
		}
		d.g.complain("too many connections say nothing", "admin", limit.Error())
		_ = d.callers[i].conn.Close()
		d.callers = slices.Delete(d.callers, i, i+1)
	}
	d.callers = append(d.callers, &adminCaller{conn: conn})
	return nil
}

// track is the server's ConnState.
func (d *adminDoor) track(conn net.Conn, state http.ConnState) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch i := slices.IndexFunc(d.callers, func(c *adminCaller) bool { return c.conn == conn }); {
	case i < 0:
	case state == http.StateClosed || state == http.StateHijacked:
		d.callers = slices.Delete(d.callers, i, i+1)
	default:
		d.callers[i].busy = state == http.StateActive
	}
}

// refuseCaller answers without parsing anything. It does wait for the request:
// an HTTP client drops an answer that comes sooner.
func refuseCaller(a arrival, conn *net.UnixConn, reason string) {
	defer a.leave()
	defer conn.Close()
	defer closeAtEnd(a.ctx, conn)()
	if _, err := conn.Read(make([]byte, maxAdminHeaderBytes)); err == nil {
		fmt.Fprintf(conn, "HTTP/1.0 403 Forbidden\r\nContent-Length: %d\r\n\r\n%s", len(reason), reason)
	}
}
