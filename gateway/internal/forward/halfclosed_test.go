package forward

import (
	"net"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/testwait"
)

func onBothNetworksBriefly(t *testing.T, test func(t *testing.T, p *pair)) {
	t.Parallel()
	for _, network := range []string{TCP, Unix} {
		t.Run(network, func(t *testing.T) {
			t.Parallel()
			test(t, newPair(t, network, func(near, far *Config) { near.ResumeWindow, far.ResumeWindow = time.Second, time.Second }))
		})
	}
}

func TestAClosedSocketLetsItsChannelGoAndASlowReaderLosesNothing(t *testing.T) {
	onBothNetworksBriefly(t, func(t *testing.T, p *pair) {
		client, server := p.connect()
		if tcp, ok := client.(*net.TCPConn); ok {
			// The kernel answers for a closed socket for a minute, unless told otherwise.
			raw, err := tcp.SyscallConn()
			must(t, err)
			must(t, raw.Control(func(fd uintptr) { must(t, unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_LINGER2, 1)) }))
		}
		sent := fillUntilTheFarForwarderHoldsBytes(t, p, client)
		must(t, client.Close())
		testwait.Until(t, "the near forwarder holds nothing", func() bool { return p.near.Status().Open == 0 })
		wantRest(t, server, sent)
		p.wantIdle()
	})
}

// fillUntilTheFarForwarderHoldsBytes returns what it wrote, all of which has crossed the channel.
func fillUntilTheFarForwarderHoldsBytes(t *testing.T, p *pair, client stream) (sent []byte) {
	some(p.far, func(s *socket) bool { return unix.SetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_SNDBUF, 4<<10) == nil })()
	for piece := noise(1, 2<<10); !some(p.far, func(s *socket) bool { return s.blocked })(); {
		_, err := client.Write(piece)
		must(t, err)
		sent = append(sent, piece...)
		testwait.Until(t, "the piece has crossed", some(p.far, func(s *socket) bool { return s.conn.Snapshot(0).ReceivedBytes > uint64(len(sent)) }))
	}
	return sent
}

func TestAHalfClosedSocketIsKeptForAsLongAsItsApplicationHasIt(t *testing.T) {
	onBothNetworksBriefly(t, func(t *testing.T, p *pair) {
		client, server := p.connect()
		sendAll(t, client, nil)
		testwait.Until(t, "it has been half-closed for three resume windows", some(p.near, func(s *socket) bool {
			return s.probing && p.near.endpoint.Now()-s.halfClosedAt > 3*time.Second
		}))
		sendAll(t, server, []byte("late"))
		wantRest(t, client, []byte("late"))
		p.wantIdle()
	})
}

func TestASlowReaderGetsAWholeStreamWhoseSenderHasGone(t *testing.T) {
	onBothNetworks(t, func(t *testing.T, p *pair) {
		client, server := p.connect()
		sent := fillUntilTheFarForwarderHoldsBytes(t, p, client)
		sendAll(t, client, nil)
		testwait.Until(t, "the end has crossed", some(p.far, func(s *socket) bool { return s.conn.ReadClosed() }))
		some(p.far, func(s *socket) bool {
			s.conn.Receive(channel.GoneFrame(0, "killed"), p.far.endpoint.Now, s)
			s.conn.Recheck()
			return true
		})()
		wantRest(t, server, sent)
	})
}
