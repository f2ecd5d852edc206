package routes

import (
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/e2e/harness"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/testwait"
)

var (
	firstScript = flag.Uint64("script", 0, "the seed of the differential test's first script; random if zero")
	scripts     = flag.Int("scripts", 150, "how many scripts the differential test runs on each network")
)

func TestScriptsEndThroughTwoGatewaysAsOverADirectConnection(t *testing.T) {
	t.Parallel()
	for _, network := range []string{"tcp", "unix"} {
		t.Run(network, func(t *testing.T) {
			t.Parallel()
			back, front, prefix := "127.0.0.1:0", harness.Address(t), ""
			if network == "unix" {
				back, front, prefix = filepath.Join(harness.Dir(t), "back"), filepath.Join(harness.Dir(t), "front"), "unix:"
			}
			server, err := new(net.ListenConfig).Listen(t.Context(), network, back)
			noError(t, err)
			defer server.Close()
			back = server.Addr().String()
			cluster := keyedCluster(t)
			cluster.Start("b", "--transports", "tcp", "--expose", "s="+prefix+back)
			cluster.Start("a", "--transports", "tcp", "--forward", prefix+front+"=s@b")
			cluster.WaitMembers()

			first := *firstScript
			if first == 0 {
				first = uint64(rand.Uint32())
			}
			t.Logf("-script %d", first)
			endedByReset := 0
			for seed := first; seed < first+uint64(*scripts); seed++ {
				script := newScript(seed)
				want, got := perform(t, script, server, back), perform(t, script, server, front)
				for i := range want {
					if want[i].reset {
						endedByReset++
						got[i].reset = got[i].reset || network == "unix" // a gateway can only close a Unix socket
					}
				}
				if got != want {
					t.Fatalf("-script %d: %v\n   direct: %+v\nforwarded: %+v", seed, script, want, got)
				}
			}
			if endedByReset == 0 && *scripts >= 100 {
				t.Error("no script ended with a reset")
			}
			for _, g := range cluster.Gateways {
				g.WaitStatus("every connection to end", func(s admin.Status) error {
					if len(s.Forwards) > 0 && s.Forwards[0].Connections > 0 || len(s.Exposes) > 0 && s.Exposes[0].Connections > 0 {
						return fmt.Errorf("open: %+v %+v", s.Forwards, s.Exposes)
					}
					return nil
				})
			}
		})
	}
}

type verb string

const (
	writes     verb = "writes"
	reads      verb = "reads"
	streams    verb = "streams" // writes more than any buffer holds, while the other end reads it
	halfCloses verb = "half-closes"
	closes     verb = "closes"
	resets     verb = "resets"
)

// step is what the client, which is end 0, or the server does next.
type step struct {
	end       int
	verb      verb
	sizeBytes int
}

// maxUnreadBytes is more than a channel's first window, and less than a socket's. A
// direct connection, too, loses to a reset what has not reached the reader's kernel.
const maxUnreadBytes = 56 << 10

// newScript returns steps that never block, and after which at most one end is closed.
func newScript(seed uint64) (script []step) {
	random := rand.New(rand.NewPCG(seed, 0))
	var unreadBytes [2]int
	var shut, gone [2]bool
	for length := 1 + random.IntN(10); len(script) < length; {
		s := step{end: random.IntN(2), verb: []verb{writes, writes, writes, reads, reads, streams, halfCloses, closes, resets}[random.IntN(9)]}
		me, other := s.end, 1-s.end
		switch {
		case gone[me]:
			length--
			continue
		case s.verb == writes && !shut[me] && unreadBytes[other] < maxUnreadBytes:
			s.sizeBytes = max((maxUnreadBytes-unreadBytes[other])>>[]int{0, 0, 1, 6, 16}[random.IntN(5)], 1)
			unreadBytes[other] += s.sizeBytes
		case s.verb == reads && unreadBytes[me] > 0:
			s.sizeBytes = max(unreadBytes[me]>>random.IntN(2), 1)
			unreadBytes[me] -= s.sizeBytes
		case s.verb == streams && !shut[me] && !gone[other]:
			s.sizeBytes, unreadBytes[other] = 1+random.IntN(1<<20), 0
		case s.verb == halfCloses && !shut[me]:
			shut[me] = true
		case (s.verb == closes || s.verb == resets) && !gone[other]:
			gone[me] = true
		default:
			length--
			continue
		}
		script = append(script, s)
	}
	return script
}

// outcome is what one end has seen.
type outcome struct {
	readBytes int
	checksum  uint32
	// reset is set if a read or a write said so. Which of them does is a race on any network.
	reset bool
}

type socket interface {
	net.Conn
	syscall.Conn
	CloseWrite() error
}

// player is one end of a connection that follows a script.
type player struct {
	outcome
	conn         socket
	content      *rand.ChaCha8
	writtenBytes int
	shut, gone   bool
}

// perform runs a script on a new connection, and then has each open end read to the end of its stream.
func perform(t *testing.T, script []step, server net.Listener, address string) [2]outcome {
	t.Helper()
	ends := [2]*player{{content: rand.NewChaCha8([32]byte{1})}, {content: rand.NewChaCha8([32]byte{2})}}
	connect := func(p *player, conn net.Conn, err error) {
		noError(t, err)
		noError(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
		p.conn = conn.(socket)
	}
	conn, err := new(net.Dialer).DialContext(t.Context(), server.Addr().Network(), address)
	connect(ends[0], conn, err)
	defer conn.Close()
	// The server accepts as late as it can, so that a client may be over before its channel is open.
	accept := func() {
		if ends[1].conn == nil {
			noError(t, server.(interface{ SetDeadline(time.Time) error }).SetDeadline(time.Now().Add(harness.Patience)))
			conn, err := server.Accept()
			connect(ends[1], conn, err)
		}
	}
	defer func() {
		if t.Failed() {
			t.Log(address, script)
		}
	}()
	for _, s := range script {
		// A client that resets with nothing written may never reach the server.
		if s.end == 1 || s.verb == streams || s.verb == resets && ends[0].writtenBytes == 0 {
			accept()
		}
		ends[s.end].do(t, s, ends[1-s.end])
	}
	accept()
	defer ends[1].conn.Close()

	for i, p := range ends {
		if !p.gone && !ends[1-i].gone {
			_ = p.conn.CloseWrite() // it may have been done
		}
	}
	for i, p := range ends {
		if !p.gone {
			p.finish(t, ends[1-i])
		}
	}
	return [2]outcome{ends[0].outcome, ends[1].outcome}
}

func (p *player) do(t *testing.T, s step, other *player) {
	t.Helper()
	switch s.verb {
	case writes:
		if err := p.write(s.sizeBytes); !other.gone {
			noError(t, err)
		}
	case reads:
		_, err := io.CopyN(p, p.conn, int64(s.sizeBytes))
		noError(t, err)
	case streams:
		written, dueBytes := make(chan error), p.writtenBytes-other.readBytes+s.sizeBytes
		go func() { written <- p.write(s.sizeBytes) }()
		_, err := io.CopyN(other, other.conn, int64(dueBytes))
		noError(t, errors.Join(err, <-written))
	case halfCloses:
		p.shut = true
		_ = p.conn.CloseWrite() // fails if the reset has come already
	default:
		// Whether a close is a reset depends on the input that has arrived, and what a reset drops on the output that has left.
		tcp, isTCP := p.conn.(*net.TCPConn)
		testwait.Until(t, "no bytes are on their way", func() bool {
			return p.queued(t, unix.SIOCINQ) == other.writtenBytes-p.readBytes && (!isTCP || p.queued(t, unix.SIOCOUTQNSD) == 0)
		})
		if isTCP && s.verb == resets {
			noError(t, tcp.SetLinger(0))
		}
		p.gone = true
		noError(t, p.conn.Close())
	}
}

// finish reads what is left. If the other end has gone, writes must then begin to fail.
func (p *player) finish(t *testing.T, other *player) {
	t.Helper()
	if _, err := io.Copy(p, struct{ io.Reader }{p.conn}); errors.Is(err, syscall.ECONNRESET) {
		p.reset = true
	} else {
		noError(t, err)
	}
	if other.gone && !p.shut {
		testwait.Until(t, "a write fails", func() bool { return errors.Is(p.write(1), syscall.EPIPE) })
	}
}

func (p *player) write(sizeBytes int) error {
	data := make([]byte, sizeBytes)
	_, _ = p.content.Read(data)
	p.writtenBytes += sizeBytes
	_, err := p.conn.Write(data)
	p.reset = p.reset || errors.Is(err, syscall.ECONNRESET)
	return err
}

// Write takes what the player has read.
func (o *outcome) Write(data []byte) (int, error) {
	o.readBytes, o.checksum = o.readBytes+len(data), crc32.Update(o.checksum, crc32.IEEETable, data)
	return len(data), nil
}

func (p *player) queued(t *testing.T, queue uint) int {
	raw, err := p.conn.SyscallConn()
	noError(t, err)
	var sizeBytes uint32
	noError(t, raw.Control(func(fd uintptr) { sizeBytes, err = unix.IoctlGetUint32(int(fd), queue) }))
	noError(t, err)
	return int(sizeBytes)
}
