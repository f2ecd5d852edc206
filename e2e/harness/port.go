package harness

import (
	"fmt"
	"math/rand/v2"
	"net"
	"syscall"
	"testing"
)

// These ports are below Linux's ephemeral range, so no outgoing connection takes
// one while its server restarts.
const (
	firstPort    = 20000
	portCount    = 12000
	portAttempts = 200
)

// Address returns a loopback HOST:PORT that is free for TCP and UDP. No other
// test, in any process, is given it until this one has ended.
func Address(t testing.TB) string {
	t.Helper()
	s := scopeOf(t)
	var err error
	for range portAttempts {
		address := fmt.Sprintf("127.0.0.1:%d", firstPort+rand.IntN(portCount))
		// An abstract socket is a lock that leaves no file and dies with its holder.
		var lock net.Listener
		if lock, err = net.Listen("unix", "@seamgate-e2e-"+address); err != nil {
			continue
		}
		if err = probe(address); err == nil {
			s.hold(lock)
			return address
		}
		_ = lock.Close()
	}
	t.Fatalf("no free port in %d attempts: %v", portAttempts, err)
	return ""
}

func probe(address string) error {
	// A child forked meanwhile would keep the port bound until its exec.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	stream, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	defer stream.Close()
	packets, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	return packets.Close()
}

// WaitListening waits until a TCP server accepts connections at address.
func WaitListening(t testing.TB, address string) {
	t.Helper()
	Eventually(t, "a server at "+address, func() error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}
