package e2e

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/fabric/tcp"
	"github.com/seamgate/seamgate/internal/control"
	"github.com/seamgate/seamgate/negotiate"
)

const (
	silentConnections = 1000
	// lobbySeats is the gateway's limit of pending handshakes.
	lobbySeats = 256
	// spareDescriptors covers gossip's streams and the test's own commands.
	spareDescriptors = 16
)

// door is a stream socket that a gateway of the test listens on.
type door struct{ network, address string }

// siege is two gateways under checked load, of which a is sent bad input.
type siege struct {
	t       *testing.T
	a, b    *harness.Gateway
	load    harness.Load
	port    door
	forward door
	doors   []door // those two, and every socket in the run directory
}

func newSiege(t *testing.T, build harness.Build) *siege {
	t.Helper()
	cluster := clusterOver(t, "tcp")
	cluster.UseKey()
	s := &siege{t: t, forward: door{"tcp", harness.Address(t)}}
	s.a, s.b = cluster.Add("a"), cluster.Add("b", "--expose", "mirror="+startMirror(t))
	s.a.Build, s.port = build, door{"tcp", s.a.Listen}
	s.a.Start("--http", "127.0.0.1:0", "--forward", s.forward.address+"=mirror@b", "--forward", "unix:"+filepath.Join(s.a.Dir, "mirror.sock")+"=mirror@b")
	s.b.Start()
	cluster.WaitMembers()
	s.load = cluster.Load()

	s.doors = []door{s.port, s.forward}
	entries, err := os.ReadDir(s.a.Dir)
	noError(t, err)
	for _, entry := range entries {
		if entry.Type() == fs.ModeSocket {
			s.doors = append(s.doors, door{"unix", filepath.Join(s.a.Dir, entry.Name())})
		}
	}
	if len(s.doors) < 6 {
		t.Fatalf("found only %v", s.doors)
	}
	return s
}

// startMirror returns the address of a server that sends back what it is sent.
func startMirror(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	noError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				// Wrapped, or each silent connection would hold a pipe for splice.
				_, _ = io.CopyBuffer(struct{ io.Writer }{conn}, struct{ io.Reader }{conn}, make([]byte, 2<<10))
			}()
		}
	}()
	return listener.Addr().String()
}

func (s *siege) dial(d door) net.Conn {
	s.t.Helper()
	conn, err := net.DialTimeout(d.network, d.address, harness.Patience)
	noError(s.t, err)
	noError(s.t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	return conn
}

// junk is random bytes, HTTP, and the start of each protocol, cut short or
// followed by noise. Every socket gets all of it.
func (s *siege) junk(seed byte) [][]byte {
	label := append([]byte{244, byte(len(s.a.Cluster))}, s.a.Cluster...)
	starts := [][]byte{
		[]byte("GET / HTTP/1.1\r\nHost: a\r\n\r\n"),
		[]byte("POST /v1/status HTTP/1.1\r\nHost: a\r\nContent-Length: 9999\r\n\r\n"),
		[]byte("\x16\x03\x01\x3f\xff\x01\x00\xff\xff\x03\x03"), // a TLS hello of 64 KiB
		[]byte("\x00\x00\x00\x50SEAMGATE\x00\x50\x01\x01c\x01n"),
		[]byte("SEAMSHM\n\x00\x00\x00\x01\x00\x08\x00\x00\x00\x01\x00\x00"),
		{control.TicketByte, 1, 2, 3},
		[]byte("SGHO\x00\x01\x00\x00\x00\x00\x00\x20"),
		binary.BigEndian.AppendUint32(slices.Concat(label, []byte{10}), 2<<20), // a gossip stream
		slices.Concat(label, []byte{1}),                                        // a gossip packet
	}
	var all [][]byte
	for i, start := range starts {
		for sizeBytes := 1; sizeBytes < len(start); sizeBytes += 1 + len(start)/6 {
			all = append(all, start[:sizeBytes])
		}
		all = append(all, start, slices.Concat(start, noise(seed, 200)), slices.Concat(start, noise(seed, 40<<10)), noise(seed+byte(i), 4<<i))
	}
	return all
}

// sendJunk returns when the gateway has closed every connection that brought some.
func (s *siege) sendJunk(seed byte) {
	s.t.Helper()
	packets := s.dial(door{"udp", s.port.address})
	defer packets.Close()
	for _, bytes := range s.junk(seed) {
		var ends sync.WaitGroup
		for _, d := range s.doors {
			conn := s.dial(d)
			ends.Go(func() {
				defer conn.Close()
				_, _ = conn.Write(bytes) // the gateway may hang up half-way
				_ = conn.(interface{ CloseWrite() error }).CloseWrite()
				if _, err := io.Copy(io.Discard, conn); os.IsTimeout(err) {
					s.t.Errorf("%s holds a connection that ended after %.40q", d.address, bytes)
				}
			})
		}
		_, err := packets.Write(bytes)
		noError(s.t, err)
		ends.Wait()
	}
}

// crowd opens connections that send at most first, and returns what closes them.
func (s *siege) crowd(d door, count int, first string) (disperse func()) {
	s.t.Helper()
	conns := make([]net.Conn, count)
	for i := range conns {
		conns[i] = s.dial(d)
		_, _ = io.WriteString(conns[i], first) // it may have been closed already
	}
	return func() {
		for _, conn := range conns {
			_ = conn.Close()
		}
	}
}

// wantService needs the port, the link and admin sockets and a forward afresh.
func (s *siege) wantService() {
	s.t.Helper()
	s.wantPortAnswers()
	c := s.a.Attach()
	defer c.Close()
	noError(s.t, c.Handle("echo", echoRequest))
	wantEcho(s.t, c, "echo")
	s.a.WaitMembers(s.b)

	conn := s.dial(s.forward)
	defer conn.Close()
	wantMirrored(s.t, conn)
	s.load.Progress()
}

func wantMirrored(t *testing.T, conn net.Conn) {
	t.Helper()
	reply := make([]byte, 5)
	_, err := io.WriteString(conn, "hello")
	noError(t, err)
	_, err = io.ReadFull(conn, reply)
	noError(t, err)
	wantSameBytes(t, "the mirror's reply", reply, []byte("hello"))
}

// wantPortAnswers also shows that every earlier connection has been accepted.
func (s *siege) wantPortAnswers() {
	s.t.Helper()
	link, err := tcp.New(s.dial(s.port).(*net.TCPConn), tcp.Options{})
	noError(s.t, err)
	_, err = negotiate.Dial(harness.Context(s.t), link, negotiate.Config{Self: negotiate.Identity{Role: negotiate.RoleProbe, Cluster: s.a.Cluster, Node: "test"}})
	if err == nil || harness.Mentions(err.Error(), "node a has a cluster key") != nil {
		s.t.Fatalf("a handshake with no key gave %v, want its refusal", err)
	}
}

func (s *siege) descriptors() int {
	s.t.Helper()
	entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", s.a.PID()))
	noError(s.t, err)
	return len(entries)
}

func (s *siege) waitDescriptors(most int) {
	s.t.Helper()
	harness.Eventually(s.t, "the gateway to close what was left behind", func() error {
		if open := s.descriptors(); open > most {
			return fmt.Errorf("it holds %d descriptors, want at most %d", open, most)
		}
		return nil
	})
}

// round sends everything to every socket, and leaves the gateway as it found it.
func (s *siege) round(seed byte) {
	s.t.Helper()
	quiet := s.descriptors()
	s.sendJunk(seed)
	for _, d := range s.doors {
		disperse := s.crowd(d, silentConnections, "")
		s.wantService()
		disperse()
		s.waitDescriptors(quiet + 1)
	}
	// One byte is enough to pass for gossip.
	defer s.crowd(s.port, silentConnections, "\xf4")()
	s.wantPortAnswers()
	if open := s.descriptors(); open > quiet+lobbySeats+spareDescriptors {
		s.t.Errorf("strangers hold %d descriptors, want at most %d", open-quiet, lobbySeats)
	}
}

func (s *siege) finish(mostLogLines int) {
	s.t.Helper()
	s.load.Finish()
	log := s.a.Log()
	lines := strings.Count(log, "\twarn\t") + strings.Count(log, "\terror\t")
	if s.t.Logf("%d warnings were logged", lines); lines > mostLogLines {
		s.t.Errorf("want at most %d", mostLogLines)
	}
}

func echoRequest(_ context.Context, msg []byte) ([]byte, error) { return msg, nil }
