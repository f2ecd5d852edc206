package forward

import (
	"math/rand/v2"
	"time"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/gateway/internal/journal"
	"github.com/seamgate/seamgate/gateway/internal/keeper"
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint"
	"github.com/seamgate/seamgate/internal/list"
)

type state uint8

const (
	resolving state = iota // the backend's name is being looked up
	dialling               // the backend has not answered yet
	carrying               // bytes flow between the socket and the channel
	// finishing: the channel has ended, and its last bytes are still to be written.
	finishing
	// socketLost: the socket failed, and the far end is told once it has all that was read.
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

	entry journal.Entry
	noted noted
	item  keeper.Item

	readEnded  bool // the application's stream has been read to its end
	writeEnded bool // the end of the far stream has been passed on
	filledRoom bool // the last read used all the channel's room
	paused     bool // there is something to read and no room for it
	blocked    bool // the socket takes no more for now
	// readerGone marks a socket that can no longer be written to. What comes for it is
	// dropped, and what its application wrote is still sent.
	readerGone, dropped bool
	// failure is the socket's error, once a call has taken it. From then on the socket
	// reads as if its stream had ended, which must not be passed on.
	failure error
	// aborted has a finishing socket reset behind its last bytes.
	aborted bool
	// closesCleanly is set once nothing is left that a close could lose.
	closesCleanly bool
	// stalledAt and leftBytes tell whether the bytes ahead of a reset still move.
	stalledAt time.Duration
	leftBytes int
	// keptAlive is set once this process has set the socket's keep-alive.
	keptAlive bool
	// halfClosedAt is when all of the application's stream had been delivered, or zero.
	halfClosedAt time.Duration
	hungUp       bool // the application has closed the socket, and not only shut it down
	probing      bool // it has been half-closed for so long that a reset means a close

	// advanced is set once a successor may have a copy of the descriptor, and lent while that is being sent.
	advanced, lent bool

	backends []backend // still to try, the present one first
	attempt  *attempt  // set until the connect call has returned
	deadline time.Duration
}

func (s *socket) register(conn *endpoint.Conn) {
	s.conn, s.since = conn, s.forwarder.endpoint.Now()
	if s.id == 0 {
		s.id = rand.Uint64()
	}
	s.beginEntry()
	s.forwarder.sockets.PushBack(s)
	s.forwarder.countDescriptors()
	s.route.counts.Open++
	s.route.counts.Total++
}

func (s *socket) ready(events uint32) {
	if s.state == dialling {
		s.connected()
		return
	}
	if events&unix.EPOLLERR != 0 {
		s.noteError()
	}
	if s.state == carrying && events&unix.EPOLLHUP != 0 && !s.writeEnded {
		s.noteHangUp()
	}
	if events&(unix.EPOLLOUT|unix.EPOLLHUP) != 0 {
		s.blocked = false
	}
	if events&(unix.EPOLLIN|unix.EPOLLHUP) != 0 && !s.readEnded {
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
	if room == 0 && s.readerGone && queuedBytes(s.fd, unix.SIOCINQ) == 0 {
		room = 1 // to learn how the stream ends takes no room
	}
	if room == 0 {
		s.filledRoom, s.paused = true, true
		s.conn.Want()
		return
	}
	s.paused = false // a hang-up can get here before Changed has seen the room
	read := s.entry.Read
	if s.readerGone && s.writeEnded && s.failure == nil && s.route.network == TCP {
		read = s.entry.ReadLast // only in this state does the error not say whether the stream had ended
	}
	n, err := read(s.fd, min(room, maxReadBytes))
	switch {
	case n > 0:
		f.batchBytes += n
		s.route.counts.SentBytes += uint64(n)
		s.conn.Wrote(n)
		if s.filledRoom = n == room; s.filledRoom {
			s.conn.Want()
		}
	case err == nil && s.failure == nil:
		s.readEnded = true
		s.conn.CloseWrite()
	case wouldBlock(err):
	case err != nil && s.failure == nil:
		s.tookError(err) // bytes may still wait behind it, and epoll reports the socket again
	default:
		s.fail(s.failure)
	}
}

// Take implements endpoint.Owner.
func (s *socket) Take(p []byte) int {
	if len(p) < directWriteBytes || s.state != carrying || s.blocked || s.readerGone {
		return 0
	}
	s.noteAccept()
	n, err := s.entry.Write(s.fd, [][]byte{p})
	n = s.wrote(n, len(p), err)
	s.entry.In.Drop(n)
	return n
}

func (s *socket) wrote(n, offered int, err error) int {
	if err != nil && !wouldBlock(err) {
		s.tookError(err)
	}
	s.blocked, n = n < offered, max(n, 0)
	s.route.counts.ReceivedBytes += uint64(n)
	return n
}

// write passes on what has arrived, and then the end of the stream.
func (s *socket) write() {
	for s.conn.UnreadBytes() > 0 && !s.blocked && !s.readerGone {
		var chunks [journal.MaxChunks][]byte
		count, offered := 0, 0
		for ; count < len(chunks) && offered < s.conn.UnreadBytes(); count++ {
			chunks[count] = s.conn.Unread(offered)
			offered += len(chunks[count])
		}
		n, err := s.entry.Write(s.fd, chunks[:count])
		s.conn.Consume(s.wrote(n, offered, err))
	}
	if s.readerGone {
		s.blocked = false
		if n := s.conn.UnreadBytes(); n > 0 {
			s.dropped = true
			s.conn.Consume(n)
		}
	}
	if s.conn.ReadClosed() && s.conn.UnreadBytes() == 0 && !s.writeEnded {
		s.writeEnded = true
		_ = unix.Shutdown(s.fd, unix.SHUT_WR) // fails only if the connection has, which epoll reports
	}
}

// Note implements endpoint.Owner. Streams have no use for notes.
func (*socket) Note([]byte) {}

// Changed implements endpoint.Owner.
func (s *socket) Changed() {
	if s.stalledAt != 0 && !s.conn.Stalled() {
		s.stalledAt = 0
	}
	switch {
	case s.state == released:
	case s.state == finishing:
		s.finish()
	case s.conn.Phase() == channel.Ended:
		s.ended()
	case s.state == socketLost:
		s.abortIfDelivered()
	case s.state == carrying:
		s.carry()
	}
}

func (s *socket) carry() {
	s.noteAccept()
	if s.write(); s.failure != nil && !s.readEnded && queuedBytes(s.fd, unix.SIOCINQ) == 0 {
		s.fail(s.failure)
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
