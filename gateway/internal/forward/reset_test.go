package forward

import (
	"bytes"
	"errors"
	"io"
	"net"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/handover"
	"github.com/seamgate/seamgate/internal/testwait"
)

// answerBytes is more than a first window, and less than a socket's buffer.
const answerBytes = 60000

func wantThenReset(t *testing.T, conn net.Conn, want []byte) {
	t.Helper()
	if got, err := io.ReadAll(conn); !errors.Is(err, syscall.ECONNRESET) || !bytes.Equal(got, want) {
		t.Errorf("read %d bytes and then %v; want the %d that were sent, and a reset", len(got), err, len(want))
	}
}

// answerAndReset returns once f's socket has the answer, and the reset behind it. There must be no path.
func answerAndReset(t *testing.T, conn stream, f *Forwarder) []byte {
	answer := noise(1, answerBytes)
	_, err := conn.Write(answer)
	must(t, err)
	testwait.Until(t, "the answer has left", some(f, func(s *socket) bool { return queuedBytes(s.fd, unix.SIOCINQ) == len(answer) }))
	reset(t, conn)
	testwait.Until(t, "the reset has come", some(f, func(s *socket) bool { return s.readerGone }))
	return answer
}

// takeError does what a write does that comes before the poller's news.
func takeError(s *socket) bool {
	n, err := unix.Write(s.fd, []byte("x"))
	s.wrote(n, 1, err)
	return s.failure != nil
}

func TestAnAnswerArrivesAheadOfItsReset(t *testing.T) {
	t.Parallel()
	for name, meanwhile := range map[string]func(*pair){
		"plainly":                   func(*pair) {},
		"after a takeover":          func(p *pair) { p.replace(&p.near, &p.far) },
		"if a write took the error": func(p *pair) { some(p.far, takeError)() },
		"after both": func(p *pair) {
			some(p.far, takeError)()
			p.replace(&p.near, &p.far)
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, TCP)
			client, server := p.connect()
			p.cut()
			answer := answerAndReset(t, server, p.far)
			meanwhile(p)
			p.mend(endless)
			wantThenReset(t, client, answer)
			p.wantIdle()
		})
	}
}

func TestARequestArrivesAheadOfAResetThatCameBeforeTheAccept(t *testing.T) {
	t.Parallel()
	p := newPair(t, TCP)
	p.cut()
	request := answerAndReset(t, p.dial(), p.near)
	p.mend(endless)
	wantThenReset(t, p.accept(), request)
	p.wantIdle()
}

// The lock is free between a frame whose write takes the error and the end of its batch.
func TestASocketWhoseErrorWasTakenDoesNotPassForAWholeStream(t *testing.T) {
	t.Parallel()
	p := newPair(t, TCP)
	client, server := p.connect()
	some(p.far, func(s *socket) bool {
		reset(t, server)
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(s.fd)}}, int(patience.Milliseconds())) // until the reset has come
		takeError(s)
		s.ready(unix.EPOLLIN | unix.EPOLLHUP)
		return true
	})()
	wantReset(t, client)
}

// Release 0.1.0 would read such a socket to what looks like a clean end.
func TestASocketWhoseErrorWasTakenIsNoSocketToAnOlderSuccessor(t *testing.T) {
	t.Parallel()
	p := newPair(t, TCP)
	_, server := p.connect()
	p.cut()
	answerAndReset(t, server, p.far)
	var record handover.Socket
	some(p.far, func(s *socket) bool { takeError(s); record = s.snapshot(0); return true })()
	if record.Socket.Valid() || !record.Failed.Valid() {
		t.Errorf("got %+v and %+v", record.Socket, record.Failed)
	}
}

func TestAResetWaitsForAReaderWhoseSocketIsFullAlsoThroughATakeover(t *testing.T) {
	t.Parallel()
	p := newPair(t, TCP)
	client, server := p.connect()
	sent := fillUntilTheFarForwarderHoldsBytes(t, p, client)
	reset(t, client)
	testwait.Until(t, "the reset has crossed", some(p.far, func(s *socket) bool { return s.state == finishing }))
	p.replace(&p.far)
	wantThenReset(t, server, sent)
	p.wantIdle()
}

func TestAResetIsNotHeldUpForEverByAnApplicationThatDoesNotRead(t *testing.T) {
	t.Parallel()
	p := newPair(t, TCP)
	client, server := p.connect()
	written := make(chan struct{})
	go func() {
		defer close(written)
		_, _ = client.Write(make([]byte, 64<<20)) // ended by the reset
	}()
	testwait.Until(t, "every buffer is full", func() bool {
		return some(p.far, func(s *socket) bool { return s.blocked })() && some(p.near, func(s *socket) bool { return s.conn.Stalled() })()
	})
	reset(t, client)
	<-written
	p.wantIdle()
	wantReset(t, server)
}

func TestALateByteDoesNotTurnTheCloseOfAUnixServerIntoAReset(t *testing.T) {
	t.Parallel()
	p := newPair(t, Unix)
	client, server := p.connect()
	must(t, server.Close())
	testwait.Until(t, "the end has crossed", some(p.near, func(s *socket) bool {
		if s.writeEnded {
			_, err := client.Write([]byte("x"))
			must(t, err)
			s.state = finishing
			s.conn.End(channel.Closed, "")
		}
		return s.writeEnded
	}))
	testwait.Until(t, "the socket is closed", func() bool { return p.near.Status().Open == 0 })
	wantRest(t, client, nil)
}

func TestAResetThatATakeoverSwallowedStillReachesTheBackend(t *testing.T) {
	t.Parallel()
	p := newPair(t, TCP)
	client, server := p.connect()
	next := successor(t, p.far, p.far.cfg)
	reset(t, client)
	testwait.Until(t, "the near end has said so and gone", func() bool { return p.near.Status().Open == 0 })
	p.cut()
	p.commit(&p.far, next)
	p.mend(endless)
	wantReset(t, server)
	p.wantIdle()
}

func TestSocketsAreProbedWithinMinutesAlsoThoseOfAnOlderPredecessor(t *testing.T) {
	t.Parallel()
	p := newPair(t, TCP)
	p.connect()
	probed := func(s *socket) bool {
		option := func(level, name int) int {
			value, _ := unix.GetsockoptInt(s.fd, level, name)
			return value
		}
		return option(unix.SOL_SOCKET, unix.SO_KEEPALIVE) == 1 &&
			option(unix.IPPROTO_TCP, unix.TCP_KEEPIDLE)+option(unix.IPPROTO_TCP, unix.TCP_KEEPCNT)*option(unix.IPPROTO_TCP, unix.TCP_KEEPINTVL) == 150
	}
	testwait.Until(t, "both sockets are probed", func() bool { return some(p.near, probed)() && some(p.far, probed)() })
	some(p.near, func(s *socket) bool {
		return unix.SetsockoptInt(s.fd, unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, 7200) == nil
	})()
	p.replace(&p.near)
	testwait.Until(t, "the successor probes it", some(p.near, probed))
}
