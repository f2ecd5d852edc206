package forward

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
)

// Connection describes a forwarded or an exposed connection.
type Connection struct {
	ID               uint64
	Exposed, Removed bool
	// Address is the listener, or the backend.
	Address string
	// Client is zero unless it came to a forward by TCP.
	Client netip.AddrPort
	// Target is the forward's, or the exposed service on this node.
	Target ident.Target
	// Origin is the client's node. Node is the server's, once that has accepted.
	Origin, Node string
	// Phase is Ended while the socket is being closed.
	Phase channel.Phase
	Age   time.Duration
	// SentBytes were read from the socket on this node; ReceivedBytes came for it.
	SentBytes, ReceivedBytes uint64
}

// Connections returns every connection, the oldest first.
func (f *Forwarder) Connections() []Connection {
	f.endpoint.Lock()
	defer f.endpoint.Unlock()
	now, all := f.endpoint.Now(), make([]Connection, 0, f.sockets.Len())
	for s := f.sockets.Front(); s != nil; s = s.Next() {
		all = append(all, s.describe(now))
	}
	// A takeover passes the quiet ones on first.
	slices.SortStableFunc(all, func(a, b Connection) int { return cmp.Compare(b.Age, a.Age) })
	return all
}

func (s *socket) describe(now time.Duration) Connection {
	r, terms, here := s.route, s.conn.Terms(), s.forwarder.cfg.Node
	c := Connection{
		ID: s.id, Exposed: r.exposed, Removed: r.removed, Address: r.shown, Client: terms.Client, Target: r.target,
		Origin: terms.Origin, Phase: s.conn.Phase(), Age: now - s.since,
		SentBytes: s.conn.WrittenBytes(), ReceivedBytes: s.conn.ReceivedBytes() - uint64(s.conn.UnreadBytes()),
	}
	if s.conn.WriteClosed() {
		c.SentBytes-- // the channel counts the end of the stream
	}
	if s.state == socketLost {
		c.Phase = channel.Ended
	}
	if r.exposed {
		c.Target.Node, c.Node = here, here
		return c
	}
	if s.conn.Accepted() {
		if c.Node = terms.Target.Node; c.Node == "" {
			c.Node = here
		}
	}
	if !c.Client.IsValid() && r.network == TCP && s.fd != noFD {
		c.Client = peerAddress(s.fd) // release 0.1.0 accepted it, and kept no address
	}
	return c
}

// Cut resets, at both ends, the connections that match, and returns them. match is
// called under the lock. During a takeover, Cut waits for the outcome.
func (f *Forwarder) Cut(match func(*Connection) bool) (cut []Connection, err error) {
	if !f.lockWhenRunning() {
		return nil, errors.New("the gateway has stopped or been taken over, and nothing was cut: try again")
	}
	defer f.endpoint.Unlock()
	now := f.endpoint.Now()
	var c Connection
	f.cutLocked(fmt.Sprintf("the operator of node %s has cut the connection", f.cfg.Node), func(s *socket) bool {
		if c = s.describe(now); !match(&c) {
			return false
		}
		cut = append(cut, c)
		return true
	})
	return cut, nil
}

func (f *Forwarder) cutLocked(text string, match func(*socket) bool) (count int) {
	for s := f.sockets.Front(); s != nil; {
		next := s.Next()
		if match(s) {
			s.abort(text)
			count++
		}
		s = next
	}
	return count
}
