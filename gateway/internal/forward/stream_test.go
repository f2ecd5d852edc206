package forward

import (
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/testwait"
)

func TestHalfCloseLeavesTheOtherDirectionOpen(t *testing.T) {
	onBothNetworks(t, func(t *testing.T, p *pair) {
		client, server := p.connect()
		sendAll(t, client, []byte("request"))
		wantRest(t, server, []byte("request"))
		sendAll(t, server, []byte("reply"))
		wantRest(t, client, []byte("reply"))
		p.wantIdle()
	})
}

// exchange sends sizeBytes each way on a new connection, and calls disturb
// until all of it has arrived.
func (p *pair) exchange(sizeBytes int, disturb func(done <-chan struct{})) {
	client, server := p.connect()
	up, down := noise(1, sizeBytes), noise(2, sizeBytes)
	var work sync.WaitGroup
	work.Go(func() { sendAll(p.t, client, up) })
	work.Go(func() { sendAll(p.t, server, down) })
	work.Go(func() { wantRest(p.t, server, up) })
	work.Go(func() { wantRest(p.t, client, down) })
	done := make(chan struct{})
	go func() { work.Wait(); close(done) }()
	for {
		select {
		case <-done:
			return
		default:
			disturb(done)
		}
	}
}

func TestStreamsSurvivePathsCutAtAnyByte(t *testing.T) {
	onBothNetworks(t, func(t *testing.T, p *pair) {
		seed := rand.Uint64()
		t.Logf("seed %d", seed)
		random, cuts := rand.New(rand.NewPCG(seed, 0)), 0
		p.exchange(6<<20, func(done <-chan struct{}) {
			p.mend(random.Int64N(1 << random.IntN(21)))
			select {
			case <-p.wire.spent:
				cuts++
			case <-done:
			}
		})
		if cuts == 0 {
			t.Error("no path was cut")
		}
		p.mend(endless)
		p.wantIdle()
	})
}

func TestStalledReaderStallsOnlyItsOwnSender(t *testing.T) {
	onBothNetworks(t, func(t *testing.T, p *pair) {
		client, server := p.connect()
		data := noise(1, 32<<20)
		var sender sync.WaitGroup
		sender.Go(func() { sendAll(t, client, data) })
		testwait.Until(t, "the server's socket is full", some(p.far, func(s *socket) bool { return s.blocked }))
		testwait.Until(t, "the client is no longer read", some(p.near, func(s *socket) bool { return s.paused }))
		p.connect()
		if some(p.near, func(s *socket) bool { return s.conn.KeptBytes() > p.near.memory.UsedBytes() })() {
			t.Error("the forwarder keeps more than it has reserved")
		}
		wantRest(t, server, data)
		sender.Wait()
	})
}

func TestCleanFinishKeepsTheTailInTheKernel(t *testing.T) {
	p := newPair(t, TCP)
	client, server := p.connect()
	must(t, client.CloseWrite())
	tail := noise(1, 400<<10)
	sendAll(t, server, tail)
	p.wantIdle()
	raw, err := client.(*net.TCPConn).SyscallConn()
	must(t, err)
	must(t, raw.Control(func(fd uintptr) {
		if queued, _ := unix.IoctlGetInt(int(fd), unix.SIOCINQ); queued == len(tail) {
			t.Error("the client had everything before the close, so this proves nothing")
		}
	}))
	wantRest(t, client, tail)
}

func TestTailOfAClosedChannelReachesAClientThatStillWrites(t *testing.T) {
	p := newPair(t, TCP)
	client, server := p.connect()
	tail := noise(1, 400<<10)
	sendAll(t, server, tail)
	testwait.Until(t, "the far end closes", some(p.far, func(s *socket) bool {
		if s.readEnded && s.conn.Delivered() {
			s.conn.End(channel.Closed, "")
		}
		return s.conn.Phase() == channel.Ended
	}))
	testwait.Until(t, "the near end lingers", some(p.near, func(s *socket) bool { return s.state == finishing }))
	_, err := client.Write([]byte("late"))
	must(t, err)
	wantRest(t, client, tail)
	p.wantIdle()
}

func reset(t *testing.T, conn stream) {
	must(t, conn.(*net.TCPConn).SetLinger(0))
	must(t, conn.Close())
}

func TestResetAtOneEndResetsTheOther(t *testing.T) {
	p := newPair(t, TCP)
	client, server := p.connect()
	reset(t, client)
	wantReset(t, server)
	client, server = p.connect()
	reset(t, server)
	wantReset(t, client)
	p.wantIdle()
}

func TestResetDuringAnOutageArrivesWithThePath(t *testing.T) {
	p := newPair(t, TCP)
	client, server := p.connect()
	p.cut()
	reset(t, client)
	testwait.Until(t, "the reset is noticed", some(p.near, func(s *socket) bool { return s.fd == noFD }))
	p.mend(endless)
	wantReset(t, server)
	p.wantIdle()
}

func TestEndOfTheResumeWindowResetsBothEnds(t *testing.T) {
	p := newPair(t, TCP, func(near, far *Config) { near.ResumeWindow, far.ResumeWindow = time.Second, time.Second })
	client, server := p.connect()
	p.cut()
	wantReset(t, client)
	wantReset(t, server)
	p.wantIdle()
	if got := p.near.Status().Forwards[0].LastError; !strings.Contains(got, "resume window") {
		t.Errorf("last error %q does not name the resume window", got)
	}
}

func TestCloseResetsBothEnds(t *testing.T) {
	p := newPair(t, TCP)
	client, server := p.connect()
	must(t, p.near.Close())
	wantReset(t, client)
	wantReset(t, server)
}
