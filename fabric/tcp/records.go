package tcp

import (
	"errors"
	"net"
	"sync"

	"github.com/seamgate/seamgate/internal/nowait"
)

const (
	recordBytes         = 16 << 10
	recordOverheadBytes = 22
	// controlBytes is room for the alerts and key updates that a read can write.
	controlBytes = 4 << 10
)

var errControlFlood = errors.New("the peer asks for TLS key updates faster than they can be sent")

// heldError is temporary, which makes crypto/tls keep its place in a record.
type heldError struct{}

func (heldError) Error() string   { return "no whole TLS record at hand" }
func (heldError) Timeout() bool   { return true }
func (heldError) Temporary() bool { return true }

var errHeld error = heldError{}

// sealedBytes bounds the records that one flush of plainBytes leaves waiting.
// Each chunk may end in a short one.
func sealedBytes(plainBytes int) int {
	return plainBytes + (plainBytes/recordBytes+nowait.MaxChunks)*recordOverheadBytes + controlBytes
}

// recordConn is what crypto/tls sees of the socket. After the handshake its
// writes only queue, so that TLS never blocks while it holds its write lock.
type recordConn struct {
	net.Conn
	socket      *socket
	limitBytes  int
	established bool
	// These belong to the goroutine in Recv. With holdReads no read waits, and one
	// is tried only if the last has filled its buffer.
	holdReads, filled bool

	// mu guards out, to which both Flush and Recv write.
	mu  sync.Mutex
	out outbox
}

func (c *recordConn) Read(p []byte) (int, error) {
	switch {
	case !c.established:
		return c.Conn.Read(p)
	case c.holdReads && !c.filled:
		return 0, errHeld
	}
	n, err := c.socket.receive(p, !c.holdReads)
	if c.filled = n == len(p); n == 0 && err == nil {
		err = errHeld
	}
	return n, err
}

func (c *recordConn) Write(p []byte) (int, error) {
	if !c.established {
		return c.Conn.Write(p)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	needBytes := len(c.out.buf) + len(p)
	if needBytes > c.limitBytes {
		return 0, errControlFlood
	}
	c.out.buf = append(grown(c.out.buf, needBytes, c.limitBytes), p...)
	return len(p), nil
}

// resize sets the bound for the records of a send buffer of plainBytes.
func (c *recordConn) resize(plainBytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.limitBytes = sealedBytes(plainBytes)
}

func (c *recordConn) shrink() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.out.buf) == 0 {
		c.out.buf = nil
	}
}

func (c *recordConn) flush() (bool, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.out.writeTo(c.socket)
}
