package demo

import (
	"io"
	"net"
	"strings"
	"testing"
)

func TestAStreamThatIsCutOrChangedFailsTheDemo(t *testing.T) {
	for says, serve := range map[string]func(net.Conn){
		"broke after 16384 bytes": func(conn net.Conn) { _, _ = io.CopyN(conn, conn, roundBytes) },
		"other bytes came back": func(conn net.Conn) {
			_, _ = io.CopyN(io.Discard, conn, roundBytes)
			_, _ = conn.Write(make([]byte, roundBytes))
		},
	} {
		s, err := newStream()
		if err != nil {
			t.Fatal(err)
		}
		defer s.close()
		faulty, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer faulty.Close()
		if err := s.open(t.Context(), faulty.Addr().String()); err != nil {
			t.Fatal(err)
		}
		conn, err := faulty.Accept()
		if err != nil {
			t.Fatal(err)
		}
		serve(conn)
		_ = conn.Close()
		if err := s.awaitProgress(t.Context()); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}
