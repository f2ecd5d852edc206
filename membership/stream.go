package membership

import (
	"bytes"
	"context"
	"net"
	"slices"
	"sync"
	"time"
)

const (
	// streamBudgetBytes bounds the messages of all incoming streams. When it is
	// spent the oldest stream is closed: a real one is over in milliseconds, so
	// streams that stall cannot keep it out.
	streamBudgetBytes = 2 * maxStreamBytes
	// minStreamChargeBytes makes that budget a bound on their number too.
	minStreamChargeBytes = 32 << 10
)

// ServeStream serves a connection for whose first byte, still unread, IsStream
// holds. It closes the connection, and returns within 3 s or at Stop.
func (c *Cluster) ServeStream(conn net.Conn) { c.transport.serve(conn) }

func (t *transport) serve(conn net.Conn) {
	ctx, cancel := context.WithTimeout(t.running, t.tuning.step)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer func() { _ = conn.Close() }()

	label, err := readLabel(conn)
	if err != nil {
		t.refuse(conn.RemoteAddr(), "", err)
		return
	}
	if label != t.cluster {
		t.refuse(conn.RemoteAddr(), label, errNotGossip)
		return
	}
	charge := &streamCharge{end: cancel}
	defer t.inbound.release(charge)
	message, err := readSealed(conn, func(sizeBytes int) { t.inbound.admit(charge, sizeBytes) })
	if err != nil {
		t.refuse(conn.RemoteAddr(), label, err)
		return
	}
	if ctx.Err() != nil {
		return // an answer could not be sent
	}
	select {
	case t.streams <- &servedConn{Conn: conn, request: bytes.NewReader(slices.Concat(t.label, message)), end: cancel}:
		<-ctx.Done()
	case <-ctx.Done():
	}
}

// servedConn gives memberlist a request that has been checked, and no more.
type servedConn struct {
	net.Conn
	request *bytes.Reader
	end     context.CancelFunc
}

func (s *servedConn) Read(p []byte) (int, error) { return s.request.Read(p) }

// SetDeadline does nothing: serve bounds the time, and may have closed the connection.
func (*servedConn) SetDeadline(time.Time) error { return nil }

func (s *servedConn) Close() error {
	s.end()
	return nil
}

type streamBudget struct {
	mu         sync.Mutex
	spentBytes int
	charges    []*streamCharge // oldest first
}

type streamCharge struct {
	sizeBytes int
	end       context.CancelFunc
}

func (b *streamBudget) admit(charge *streamCharge, sizeBytes int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	charge.sizeBytes = max(sizeBytes, minStreamChargeBytes)
	b.charges = append(b.charges, charge)
	b.spentBytes += charge.sizeBytes
	for b.spentBytes > streamBudgetBytes {
		b.charges[0].end()
		b.remove(0)
	}
}

func (b *streamBudget) release(charge *streamCharge) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.Index(b.charges, charge); i >= 0 {
		b.remove(i)
	}
}

func (b *streamBudget) remove(i int) {
	b.spentBytes -= b.charges[i].sizeBytes
	b.charges = slices.Delete(b.charges, i, i+1)
}
