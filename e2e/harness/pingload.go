package harness

import (
	"fmt"
	"net"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

const (
	// Every connection is in use, and together they make one round trip in
	// pingPace. The probes also catch the very start of a pause.
	pingPace  = 200 * time.Microsecond
	probePace = time.Millisecond
	probes    = 4
)

// StartByteEcho runs the server for a PingLoad, and returns its address.
func StartByteEcho(b *testing.B) string {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	must(b, err)
	b.Cleanup(func() { _ = server.Close() })
	go func() {
		for {
			conn, err := server.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				for one := make([]byte, 1); ; {
					if _, err := conn.Read(one); err != nil {
						return
					}
					_, _ = conn.Write(one) // the next read fails too
				}
			}()
		}
	}()
	return server.Addr().String()
}

// PingLoad is connections that each send a byte and wait for it.
type PingLoad struct {
	b       *testing.B
	pings   []atomic.Int64
	longest atomic.Int64
	failure chan error
}

// StartPingLoad opens connections that lead to a StartByteEcho, and keeps them in use until b ends.
func StartPingLoad(b *testing.B, address string, connections int) *PingLoad {
	var files syscall.Rlimit
	must(b, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files))
	if need := uint64(2*connections + 100); files.Cur < need {
		Lacking(b, fmt.Sprintf("this needs %d descriptors: raise `ulimit -Hn`", need))
	}
	l := &PingLoad{b: b, pings: make([]atomic.Int64, connections), failure: make(chan error, connections)}
	conns := make([]net.Conn, connections)
	for i := range conns {
		conn, err := net.Dial("tcp", address)
		must(b, err)
		b.Cleanup(func() { _ = conn.Close() })
		must(b, l.ping(conn, 0))
		conns[i] = conn
	}
	for i, conn := range conns {
		pace := pingPace * time.Duration(connections)
		if i%(connections/probes) == 0 {
			pace = probePace
		}
		time.AfterFunc(pingPace*time.Duration(i), func() {
			for tick := time.Tick(pace); ; <-tick {
				if err := l.ping(conn, byte(l.pings[i].Load())); err != nil {
					l.failure <- err
					return
				}
				l.pings[i].Add(1)
			}
		})
	}
	return l
}

func (l *PingLoad) ping(conn net.Conn, value byte) error {
	start, one := time.Now(), []byte{value}
	if _, err := conn.Write(one); err != nil {
		return err
	}
	if _, err := conn.Read(one); err != nil {
		return err
	}
	if one[0] != value {
		return fmt.Errorf("%d came back as %d", value, one[0])
	}
	took := int64(time.Since(start))
	for old := l.longest.Load(); took > old && !l.longest.CompareAndSwap(old, took); {
		old = l.longest.Load()
	}
	return nil
}

// LongestSinceLast waits until every connection has had an answer, so that no
// pause is still going on, and returns the longest round trip since its last call.
func (l *PingLoad) LongestSinceLast() time.Duration {
	before := make([]int64, len(l.pings))
	for i := range before {
		before[i] = l.pings[i].Load()
	}
	Eventually(l.b, "an answer on every connection", func() error {
		if len(l.failure) > 0 {
			l.b.Fatalf("a connection failed: %v", <-l.failure)
		}
		for i := range before {
			if l.pings[i].Load() == before[i] {
				return fmt.Errorf("connection %d has had none", i)
			}
		}
		return nil
	})
	return time.Duration(l.longest.Swap(0))
}
