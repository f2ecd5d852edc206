package forward

import (
	"errors"
	"math/rand/v2"
	"time"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/list"
	"github.com/seamgate/seamgate/internal/nowait"
)

type state uint8

const (
	resolving state = iota // the backend's name is being looked up
	dialling               // the backend has not answered yet
	carrying               // bytes flow between the socket and the channel
	// finishing: the channel ended in order, and its last bytes are still to be written.
	finishing
	// socketLost: the socket failed, and the far end is told once there is a path.
	socketLost
	released
)

// A payload below directWriteBytes is queued until its batch is over: the copy
// costs far less than a write of its own, and the application wakes once.
const directWriteBytes = 32 << 10

// socket is one connection: a descriptor, and the owner of its channel.
type socket struct {
	list.Node[*socket]

	forwarder *Forwarder
	route     *route
	conn      *endpoint.Conn
	fd        int
	state     state
	// id names the connection to an operator. The channel's changes with each node that is asked.
	id    uint64
	since time.Duration

	readEnded  bool // the application's stream has been read to its end
	writeEnded bool // the end of the far stream has been passed on
	filledRoom bool // the last read used all the channel's room
	paused     bool // there is something to read and no room for it
	blocked    bool // the socket takes no more for now
	// readerGone marks a socket whose application reads no more, with nothing lost of
	// what it wrote, so its stream is still sent in full. A TCP reset is that only
	// once the stream has been delivered.
	readerGone bool
	// halfClosedAt is when all of the application's stream had been delivered, or zero.
	halfClosedAt time.Duration
	hungUp       bool // the application has closed the socket, and not only shut it down
	probing      bool // it has been half-closed for a resume window
	// writeErr is kept for Changed, since Take must not end the channel.
	writeErr error

	backends []backend // still to try, the present one first
	attempt  *attempt  // set until the connect call has returned
	deadline time.Duration
}

func (s *socket) register(conn *endpoint.Conn) {
	s.conn, s.id, s.since = conn, rand.Uint64(), s.forwarder.endpoint.Now()
	s.forwarder.sockets.PushBack(s)
	s.route.counts.Open++
	s.route.counts.Total++
}

func (s *socket) ready(events uint32) {
	if s.state == dialling {
		s.connected()
		return
	}
	if events&unix.EPOLLERR != 0 && s.writeErr == nil {
		s.writeErr = pendingError(s.fd)
	}
	if s.state == carrying && events&unix.EPOLLHUP != 0 && !s.writeEnded {
		s.noteHangUp()
	}
	if events&(unix.EPOLLOUT|unix.EPOLLHUP) != 0 {
		s.blocked = false
	}
	if events&(unix.EPOLLIN|unix.EPOLLHUP) != 0 && !s.readEnded && s.writeErr == nil {
		s.read()
	}
	s.Changed()
}

func (s *socket) read() {
	f, room := s.forwarder, s.conn.Room()
	if s.state == finishing {
		s.discardInput()
		return
	}
	if room == 0 {
		s.filledRoom, s.paused = true, true
		s.conn.Want()
		return
	}
	s.paused = false // a hang-up can get here before Changed has seen the room
	n, err := nowait.Read(s.fd, f.scratch[:min(room, len(f.scratch))])
	switch {
	case n > 0:
		f.batchBytes += n
		s.route.counts.SentBytes += uint64(n)
		s.conn.Write(nil, f.scratch[:n])
		if s.filledRoom = n == room; s.filledRoom {
			s.conn.Want()
		}
	case err == nil:
		s.readEnded = true
		s.conn.CloseWrite()
	case !wouldBlock(err):
		s.fail(err)
	}
}

// Take implements endpoint.Owner.
func (s *socket) Take(p []byte) int {
	if len(p) < directWriteBytes || s.state != carrying || s.blocked || s.writeErr != nil {
		return 0
	}
	n, err := nowait.Write(s.fd, p)
	return s.wrote(n, len(p), err)
}

func (s *socket) wrote(n, offered int, err error) int {
	if (s.route.network == Unix || s.readerGone) && errors.Is(err, unix.EPIPE) {
		s.readerGone, n = true, offered
	} else if err != nil && !wouldBlock(err) {
		s.writeErr = err
	}
	s.blocked, n = n < offered, max(n, 0)
	s.route.counts.ReceivedBytes += uint64(n)
	return n
}

// write passes on what has arrived, and then the end of the stream.
func (s *socket) write() {
	for s.conn.UnreadBytes() > 0 && !s.blocked && s.writeErr == nil {
		var chunks [nowait.MaxChunks][]byte
		count, offered := 0, 0
		for ; count < len(chunks) && offered < s.conn.UnreadBytes(); count++ {
			chunks[count] = s.conn.Unread(offered)
			offered += len(chunks[count])
		}
		n, err := nowait.Writev(s.fd, chunks[:count])
		s.conn.Consume(s.wrote(n, offered, err))
	}
	if s.conn.ReadClosed() && s.conn.UnreadBytes() == 0 && !s.writeEnded && s.writeErr == nil {
		s.writeEnded, s.writeErr = true, unix.Shutdown(s.fd, unix.SHUT_WR)
	}
}

// Note implements endpoint.Owner. Streams have no use for notes.
func (*socket) Note([]byte) {}

// Changed implements endpoint.Owner.
func (s *socket) Changed() {
	switch {
	case s.state == released:
	case s.state == finishing:
		s.finish()
	case s.conn.Phase() == channel.Ended:
		s.ended()
	case s.state == socketLost && s.conn.Phase() == channel.Flowing:
		s.fail(errors.New("connection lost"))
	case s.state == carrying:
		s.carry()
	}
}

func (s *socket) carry() {
	if s.write(); s.writeErr != nil {
		s.fail(s.writeErr)
		return
	}
	if s.readerGone && s.readEnded && s.conn.Delivered() && s.conn.Phase() == channel.Flowing {
		s.conn.End(channel.Closed, "the far application has closed its socket")
		s.release()
		return
	}
	if s.filledRoom && s.conn.Room() > 0 {
		s.filledRoom, s.paused = false, false
		s.conn.Write(nil, nil) // cancels Want, since the socket may have nothing more
	}
	s.watch()
}

func (s *socket) watch() {
	var interest uint32
	if !s.readEnded && !s.paused {
		interest |= wantRead
	}
	if s.blocked {
		interest |= wantWrite
	}
	s.forwarder.poller.want(s.fd, interest)
}
