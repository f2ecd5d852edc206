package accept

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/gateway/internal/descriptors"
	"github.com/seamgate/seamgate/gateway/internal/sockets"
	"github.com/seamgate/seamgate/internal/loglimit"
)

// retryPause follows a failed accept, as when descriptors have run out.
const retryPause = 100 * time.Millisecond

// Config is what an Acceptor needs of its gateway.
type Config struct {
	// Node is the name that warnings and refusals give.
	Node string
	// MemoryBytes is --memory, which sizes the limit on handshakes from the network.
	MemoryBytes int64
	// Warner logs what a stranger can cause.
	Warner *loglimit.Warner
	// Go starts a goroutine that the gateway waits for when it stops.
	Go func(func())
}

// Acceptor holds the pending handshakes of all of a gateway's listeners.
type Acceptor struct {
	Config
	life context.Context
	// Local processes have a pool of their own, so that the network cannot crowd them out.
	network, local pool
}

// New returns an Acceptor whose loops and handshakes end with life.
func New(life context.Context, cfg Config) *Acceptor {
	return &Acceptor{Config: cfg, life: life}
}

// Loop runs serve on a new goroutine for each connection that next returns, until
// listener is closed. It closes listener when the Acceptor's life ends. serve
// owns the connection, and must call the handshake's Done.
func Loop[Conn net.Conn](a *Acceptor, listener io.Closer, next func() (Conn, error), serve func(Handshake, Conn)) {
	sockets.CloseAtEnd(a.life, listener)
	for {
		conn, err := Next(a, next)
		if err != nil {
			return
		}
		h := a.Begin(conn)
		a.Go(func() { serve(h, conn) })
	}
}

// Next tries next until it gives a connection. It fails only once the listener is closed.
func Next[Conn net.Conn](a *Acceptor, next func() (Conn, error)) (Conn, error) {
	for {
		conn, err := next()
		if err == nil || errors.Is(err, net.ErrClosed) {
			return conn, err
		}
		problem := err.Error()
		if errors.Is(err, unix.EMFILE) {
			problem += ": " + descriptors.Remedy
		}
		a.Warner.Warn("cannot accept a connection; still trying", problem, problem)
		time.Sleep(retryPause)
	}
}

// WarnEvicted reports that a connection was closed to make room for another.
func (a *Acceptor) WarnEvicted(subject, problem string) {
	a.Warner.Warn("too many connections say nothing", subject, problem)
}
