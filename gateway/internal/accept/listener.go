package accept

import (
	"fmt"
	"net"
	"sync"

	"github.com/seamgate/seamgate/gateway/internal/descriptors"
	"github.com/seamgate/seamgate/gateway/internal/sockets"
)

// Listener bounds the open connections of a port on which nobody ever proves
// anything. One more ends the oldest of the host that has the most.
type Listener struct {
	*net.TCPListener
	acceptor *Acceptor
	flag     string
	limit    int
	pool     pool
	open     sync.WaitGroup
}

// Limit keeps listener to limit connections. flag names its setting, without the dashes.
func (a *Acceptor) Limit(listener *net.TCPListener, flag string, limit int) *Listener {
	return &Listener{TCPListener: listener, acceptor: a, flag: flag, limit: limit}
}

// Accept fails only once the listener is closed.
func (l *Listener) Accept() (net.Conn, error) {
	conn, err := Next(l.acceptor, l.AcceptTCP)
	if err != nil {
		return nil, err
	}
	e := &entry{source: sockets.HostOf(conn.RemoteAddr().String()), conn: conn}
	limit := descriptors.Pool(l.limit)
	for _, old := range l.pool.add(e, limit) {
		old.evict()
		l.acceptor.WarnEvicted(l.flag+old.source, fmt.Sprintf(
			"node %s is at its limit of %d connections to --%s, and closes the oldest of %s, which has the most", l.acceptor.Node, limit, l.flag, old.source))
	}
	l.open.Add(1)
	return &countedConn{conn, sync.OnceFunc(func() {
		l.pool.remove(e)
		l.open.Done()
	})}, nil
}

// Wait returns when every accepted connection has been closed. Call it after the last Accept.
func (l *Listener) Wait() { l.open.Wait() }

type countedConn struct {
	*net.TCPConn
	closed func()
}

func (c *countedConn) Close() error {
	defer c.closed()
	return c.TCPConn.Close()
}
