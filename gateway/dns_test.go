package gateway_test

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/gateway"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/testbed"
	"github.com/seamgate/seamgate/internal/testwait"
)

// useDNS has answer give the IPv4 address of every name, or the zero Addr for none. It
// changes the whole process, so the test cannot be parallel.
func useDNS(t *testing.T, answer func(name string) netip.Addr) {
	before := net.DefaultResolver
	t.Cleanup(func() { net.DefaultResolver = before })
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go answerQuery(server, answer)
		return client, nil
	}}
}

// answerQuery speaks RFC 1035 over a stream.
func answerQuery(conn net.Conn, answer func(string) netip.Addr) {
	const headerBytes, typeA, noSuchName = 12, 1, 3
	defer conn.Close()
	var length uint16
	_ = binary.Read(conn, binary.BigEndian, &length)
	query := make([]byte, length)
	if _, err := io.ReadFull(conn, query); err != nil || length <= headerBytes {
		return
	}
	var labels []string
	end := headerBytes
	for ; query[end] != 0; end += 1 + int(query[end]) {
		labels = append(labels, string(query[end+1:][:query[end]]))
	}
	reply := append([]byte{query[0], query[1], 0x85, 0x80, 0, 1, 0, 0, 0, 0, 0, 0}, query[headerBytes:end+5]...)
	if query[end+2] == typeA {
		if ip := answer(strings.Join(labels, ".")); ip.IsValid() {
			reply[7] = 1
			reply = append(append(reply, 0xc0, headerBytes, 0, typeA, 0, 1, 0, 0, 0, 0, 0, 4), ip.AsSlice()...)
		} else {
			reply[3] |= noSuchName
		}
	}
	_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
}

// namedNode has a name in every setting that takes one, and a forwarded connection.
func namedNode(t *testing.T) (n *testbed.Node, front, back net.Conn) {
	backend := listen(t)
	n = testbed.Start(t, "a", keyed(t), exposing(backend), func(cfg *gateway.Config) {
		cfg.Listen, cfg.Advertise, cfg.HTTP = "listen.test:0", "advertise.test:9", "http.test:0"
		cfg.Forward = []gateway.Forward{{Address: gateway.Address{Network: "tcp", Address: "forward.test:0"}, Target: ident.Target{Service: "db"}}}
	})
	n.Config.Listen = "listen.test:0"
	front = dialForward(t, n)
	conn, err := backend.Accept()
	return n, front, keep(t, conn, err)
}

func TestATakeoverLooksUpEveryNameBeforeItsPauseAndFollowsIt(t *testing.T) {
	type query struct {
		name   string
		answer chan netip.Addr
	}
	var takingOver atomic.Bool
	queries := make(chan query)
	useDNS(t, func(name string) netip.Addr {
		if !takingOver.Load() {
			return netip.MustParseAddr("127.0.0.1")
		}
		q := query{name, make(chan netip.Addr)}
		queries <- q
		return <-q.answer
	})
	n, front, back := namedNode(t)
	old, asked := n.Gateway, map[string]bool{}
	takingOver.Store(true)
	outcome := make(chan error)
	go func() {
		next, err := gateway.Takeover(testbed.Context(t), n.Config, zap.NewNop())
		if err == nil {
			n.Gateway = next
		}
		outcome <- err
	}()
	for takingOver.Load() {
		select {
		case q := <-queries:
			wantPassed(t, front, back)
			if asked[q.name] = true; old.Successor() != nil {
				t.Errorf("%s was looked up after GO", q.name)
			}
			q.answer <- netip.MustParseAddr("127.0.0.2")
		case err := <-outcome:
			takingOver.Store(false)
			must(t, err)
		}
	}
	testbed.Receive(t, old.Done())
	wantPassed(t, front, back)
	s := n.Status()
	for what, address := range map[string]string{"listen": s.Listen, "advertise": n.Member("a").Address, "http": s.HTTP, "forward": s.Forwards[0].Address} {
		if !asked[what+".test"] || !strings.HasPrefix(address, "127.0.0.2:") {
			t.Errorf("--%s is at %s, after look-ups of %v", what, address, asked)
		}
	}
	wantHTTP(t, s.HTTP, http.MethodGet, "/readyz", http.StatusOK)
}

func TestATakeoverWithNoDNSIsRefusedOrKeepsItsSockets(t *testing.T) {
	var down atomic.Bool
	useDNS(t, func(string) netip.Addr {
		if down.Load() {
			return netip.Addr{}
		}
		return netip.MustParseAddr("127.0.0.1")
	})
	n, front, back := namedNode(t)
	before := n.Status()
	down.Store(true)
	if _, err := gateway.Takeover(testbed.Context(t), n.Config, zap.NewNop()); err == nil || !strings.Contains(err.Error(), `--advertise: cannot resolve "advertise.test"`) {
		t.Fatalf("got %v", err)
	}
	wantPassed(t, front, back)
	testwait.Until(t, "the failed takeover is over", func() bool { return n.Logs.FilterMessageSnippet("did not happen").Len() > 0 })

	n.Config.Advertise = ""
	takeOver(t, n)
	wantPassed(t, front, back)
	if s := n.Status(); s.Listen != before.Listen || s.HTTP != before.HTTP || s.Forwards[0].Address != before.Forwards[0].Address {
		t.Errorf("the listeners have moved to %s, %s and %s", s.Listen, s.HTTP, s.Forwards[0].Address)
	}
}

func TestAStopDoesNotWaitForTheNameOfAForwardThatAReloadAdds(t *testing.T) {
	asked := make(chan struct{}, 1)
	useDNS(t, func(string) netip.Addr {
		select {
		case asked <- struct{}{}:
		default:
		}
		<-t.Context().Done()
		return netip.Addr{}
	})
	n := testbed.Start(t, "a")
	cfg, outcome := n.Config, make(chan error, 1)
	cfg.Forward = []gateway.Forward{{Address: gateway.Address{Network: "tcp", Address: "forward.test:0"}, Target: ident.Target{Service: "db"}}}
	go func() {
		_, err := n.ReconfigureAll(cfg)
		outcome <- err
	}()
	testbed.Receive(t, asked)
	n.Stop()
	if err := testbed.Receive(t, outcome); !errors.Is(err, context.Canceled) {
		t.Errorf("the reload ended with %v, and not by the stop", err)
	}
}
