package handover

import (
	"time"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
)

// Listener is the listening socket of a --forward.
type Listener struct {
	// Address is as it was configured, so a port that was picked is kept.
	Network, Address string
	Socket           Descriptor
}

func (*Listener) Kind() Kind { return KindListener }

func (l *Listener) fields(c *codec) {
	c.string(1, &l.Network)
	c.string(2, &l.Address)
	c.descriptor(3, &l.Socket)
}

// Snapshotter sends an Endpoint and its Sockets, and returns how many connections are handed over.
type Snapshotter func(send func(Message) error) (int, error)

// Endpoint starts the snapshot.
type Endpoint struct {
	// Sockets counts those that follow.
	Sockets int
	Routes  []Route
	Graves  []Grave
	// Journal is the old process's. The new one voids it before it uses a socket.
	Journal Descriptor
	// Outdated were sent in advance, and have since changed or ended.
	Outdated []Outdated
}

func (*Endpoint) Kind() Kind { return KindEndpoint }

func (e *Endpoint) fields(c *codec) {
	c.int(1, &e.Sockets)
	each(c, 2, &e.Routes)
	each(c, 3, &e.Graves)
	c.descriptor(4, &e.Journal)
	each(c, 5, &e.Outdated)
}

// Outdated names a Socket by its ID.
type Outdated struct{ ID uint64 }

func (o *Outdated) fields(c *codec) { c.uint(1, &o.ID) }

// Route is a forward or an expose, perhaps one that only its connections remember.
type Route struct {
	Exposed          bool
	Network, Address string
	Target           ident.Target
	Total, Failures  uint64
	LastError        string

	// Release 0.1.0 neither writes nor reads the fields from here on.

	LastFailure time.Time
	// Bound is a forward's address with the port that was picked.
	Bound                    string
	SentBytes, ReceivedBytes uint64
	// Removed marks a route that only its connections remember.
	Removed       bool
	ProxyProtocol bool
	// Unfit says why an exposed service is not fit, and is empty if it is.
	Unfit string
}

func (r *Route) fields(c *codec) {
	c.bool(1, &r.Exposed)
	c.string(2, &r.Network)
	c.string(3, &r.Address)
	c.string(4, &r.Target.Service)
	c.string(5, &r.Target.Node)
	c.uint(6, &r.Total)
	c.uint(7, &r.Failures)
	c.string(8, &r.LastError)
	c.time(9, &r.LastFailure)
	c.string(10, &r.Bound)
	c.uint(11, &r.SentBytes)
	c.uint(12, &r.ReceivedBytes)
	c.bool(13, &r.Removed)
	c.bool(14, &r.ProxyProtocol)
	c.string(15, &r.Unfit)
}

// Grave is an accepted channel that has ended.
type Grave struct {
	Channel ident.ID
	Code    channel.EndCode
}

func (g *Grave) fields(c *codec) {
	c.id(1, &g.Channel)
	c.uint(2, (*uint64)(&g.Code))
}

// Sockets is a batch with at most MaxDescriptors descriptors.
type Sockets struct{ Sockets []Socket }

func (*Sockets) Kind() Kind { return KindSockets }

func (s *Sockets) fields(c *codec) { each(c, 1, &s.Sockets) }

// Socket is one connection. Without a descriptor, it has yet to connect to its
// backend if Dialling, and has been reset otherwise.
type Socket struct {
	// Route is an index into Endpoint.Routes.
	Route                 int
	Socket                Descriptor
	Dialling              bool
	ReadEnded, WriteEnded bool
	// TimeLeft is zero if there is no deadline.
	TimeLeft time.Duration
	// ID and Age are zero from release 0.1.0.
	ID  uint64
	Age time.Duration
	// Failed stands in for Socket if the socket's error has been taken, so that it reads
	// as if its stream had ended. Release 0.1.0 closes it, and sees one that was reset.
	Failed Descriptor
	// Aborted has the socket of an ended channel reset, behind its last bytes.
	Aborted bool
	Channel channel.State
}

func (s *Socket) fields(c *codec) {
	c.int(1, &s.Route)
	c.descriptor(2, &s.Socket)
	c.bool(3, &s.Dialling)
	c.bool(4, &s.ReadEnded)
	c.bool(5, &s.WriteEnded)
	c.millis(6, &s.TimeLeft)
	c.uint(7, &s.ID)
	c.millis(8, &s.Age)
	c.descriptor(9, &s.Failed)
	c.bool(10, &s.Aborted)

	state := &s.Channel
	c.terms(16, &state.Terms)
	c.bool(17, &state.Opener)
	c.bool(18, &state.Confirmed)
	c.bool(19, &state.Ended)
	c.millis(20, &state.Quiet)
	c.bytes(21, &state.Kept)
	c.uint(22, &state.Acked)
	c.uint(23, &state.Sent)
	c.uint(24, &state.WrittenBytes)
	c.bool(25, &state.WriteClosed)
	c.uint(26, &state.FlightBytes)
	c.bytes(27, &state.Unread)
	c.uint(28, &state.ReceivedBytes)
	c.bool(29, &state.ReadClosed)
	c.uint(30, &state.WindowBytes)
}
