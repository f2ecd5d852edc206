package e2e

import (
	"io"
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/seamgate/seamgate/e2e/harness"
)

// soakChunkBytes is small, so that a round's chunks fit a socket's buffer and
// can be written while nothing moves.
const soakChunkBytes = 12 << 10

// soakStreams is a forwarded socket from each node to an echo server behind the
// next. One must live until the process at either end is killed or restarted.
type soakStreams struct {
	t     *testing.T
	dir   string
	conns [soakNodes]net.Conn
	due   [soakNodes][]byte
	// chunks and takeovers count.
	chunks, takeovers int
}

func newSoakStreams(t *testing.T) *soakStreams {
	s := &soakStreams{t: t, dir: harness.Dir(t)}
	listener, err := net.Listen("unix", filepath.Join(s.dir, "echo"))
	noError(t, err)
	t.Cleanup(func() {
		_ = listener.Close()
		for node := range soakNodes {
			s.forget(node)
		}
	})
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
	return s
}

func (s *soakStreams) flags(node int) []string {
	return []string{
		"--expose", "echo=unix:" + filepath.Join(s.dir, "echo"),
		"--forward", "unix:" + filepath.Join(s.dir, soakName(node)) + "=echo@" + soakName((node+1)%soakNodes),
	}
}

func (s *soakStreams) connect() {
	for node, conn := range s.conns {
		if conn == nil {
			var err error
			s.conns[node], err = net.Dial("unix", filepath.Join(s.dir, soakName(node)))
			noError(s.t, err)
		}
	}
	s.send()
	s.check()
}

// forget gives up the two sockets that a node's process holds.
func (s *soakStreams) forget(node int) {
	for _, from := range []int{node, (node + soakNodes - 1) % soakNodes} {
		if conn := s.conns[from]; conn != nil {
			_ = conn.Close()
			s.conns[from], s.due[from] = nil, nil
		}
	}
}

func (s *soakStreams) send() {
	for node, conn := range s.conns {
		if conn == nil {
			continue
		}
		s.chunks++
		chunk := noise(byte(s.chunks), soakChunkBytes)
		noError(s.t, conn.SetDeadline(time.Now().Add(harness.Patience)))
		if _, err := conn.Write(chunk); err != nil {
			s.t.Fatalf("the socket forwarded from node %s: %v", soakName(node), err)
		}
		s.due[node] = append(s.due[node], chunk...)
	}
}

func (s *soakStreams) check() {
	for node, conn := range s.conns {
		if conn == nil {
			continue
		}
		what, echo := "the socket forwarded from node "+soakName(node), make([]byte, len(s.due[node]))
		noError(s.t, conn.SetDeadline(time.Now().Add(harness.Patience)))
		if _, err := io.ReadFull(conn, echo); err != nil {
			s.t.Fatalf("%s: %v", what, err)
		}
		wantSameBytes(s.t, what, echo, s.due[node])
		s.due[node] = nil
	}
}
