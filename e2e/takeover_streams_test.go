package e2e

import (
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/handover"
)

func TestStreamsInEveryStateComeThroughATakeover(t *testing.T) {
	for _, transport := range []string{"tcp", "shm"} {
		for _, nodes := range [][]string{{"a"}, {"b"}, {"a", "b"}} {
			t.Run(fmt.Sprint(transport, "/", nodes), func(t *testing.T) {
				takeStreamsOver(t, transport, harness.Today(t), harness.Today(t), nodes...)
			})
		}
	}
}

func TestLong_StreamsInEveryStateComeThroughATakeoverBetweenReleases(t *testing.T) {
	for _, old := range buildsWithTakeover(t) {
		t.Run("from "+old.Name, func(t *testing.T) { takeStreamsOver(t, "shm", old, harness.Today(t), "a", "b") })
		t.Run("to "+old.Name, func(t *testing.T) { takeStreamsOver(t, "tcp", harness.Today(t), old, "a", "b") })
	}
}

// takeStreamsOver takes the nodes over at the same moment, from wire 1 to 1-2.
// Node a has the clients and node b the servers.
func takeStreamsOver(t *testing.T, transport string, from, to harness.Build, nodes ...string) {
	to.Seamgate(t) // compiled now, since a gateway does not wait that long for its successor
	b := newTakeoverBed(t, transport)
	routes := []*streamRoute{newStreamRoute(b, "tcp"), newStreamRoute(b, "unix")}
	for _, g := range b.cluster.Gateways {
		g.Build = from
		g.Start("--wire", "1")
	}
	b.cluster.WaitMembers()
	flow := b.flow()
	b.near.WaitLink(b.far, transport, 1)

	var streams []*heldStream
	for _, r := range routes {
		streams = append(streams, r.open("that is idle"))
		streams = append(streams, r.halfClosedStreams()...)
		streams = append(streams, r.blockedStream(flow))
	}

	var takeovers []*pacedTakeover
	for _, g := range b.cluster.Gateways {
		if slices.Contains(nodes, g.Node) {
			g.Build = to
			takeovers = append(takeovers, paceTakeover(t, g))
		}
	}
	// A gateway gives a backend only so long, so these begin last.
	var connecting []*heldStream
	for _, r := range routes {
		r.fillBacklog()
		connecting = append(connecting, r.dial("connecting to its backend"))
	}
	waitSockets(t, b.far, 1+len(streams)+len(connecting))
	stopConnects := keepDoing(t, 10*time.Millisecond, func(int) error { return echoOnce(b) })

	for _, p := range takeovers {
		p.freeze()
	}
	for _, p := range takeovers {
		p.waitReady()
	}
	for _, r := range routes {
		connecting = append(connecting, r.dial("made in the pause"))
	}
	for _, p := range takeovers {
		p.decide()
	}
	for _, r := range routes {
		r.openBacklog()
	}
	for _, p := range takeovers {
		p.finish()
		wantEveryState(t, p.gateway.Node, p.sockets)
	}

	for _, s := range connecting {
		s.route.accept(s)
	}
	for _, s := range slices.Concat(streams, connecting) {
		s.finish()
	}
	connects, err := stopConnects()
	if err != nil {
		t.Fatalf("new connection %d failed: %v", connects, err)
	}
	b.finish(flow)
	for _, g := range b.cluster.Gateways {
		waitSockets(t, g, 0)
	}
}

// echoOnce makes a connection to the bed's echo server, and uses it to its end.
func echoOnce(b *takeoverBed) error {
	const text = "once"
	conn, err := net.Dial("tcp", b.address)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = io.WriteString(conn, text)
	if err = errors.Join(err, conn.(*net.TCPConn).CloseWrite(), conn.SetDeadline(time.Now().Add(harness.Patience))); err != nil {
		return err
	}
	if got, err := io.ReadAll(conn); err != nil || string(got) != text {
		return errors.Join(err, fmt.Errorf("%q came back as %q", text, got))
	}
	return <-b.endings
}

// wantEveryState proves that the handover held the states that the test set up.
func wantEveryState(t *testing.T, node string, sockets []handover.Socket) {
	t.Helper()
	for state, holds := range map[string]func(handover.Socket) bool{
		"read to its end":       func(s handover.Socket) bool { return s.ReadEnded && !s.WriteEnded },
		"shut down for writing": func(s handover.Socket) bool { return s.WriteEnded && !s.ReadEnded },
		"with a full window":    func(s handover.Socket) bool { return len(s.Channel.Unread) > 1<<10 },
		"still being connected": func(s handover.Socket) bool { return s.Dialling || s.Channel.Opener && !s.Channel.Confirmed },
	} {
		if !slices.ContainsFunc(sockets, holds) {
			t.Errorf("node %s handed over no socket %s", node, state)
		}
	}
}
