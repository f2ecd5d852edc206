package harness

import (
	"net"
	"testing"

	"github.com/seamgate/seamgate/internal/testport"
)

// Address returns a loopback HOST:PORT that is free for TCP and UDP. No other
// test, in any process, is given it until this one has ended.
func Address(t testing.TB) string {
	t.Helper()
	s := scopeOf(t)
	address, lock, err := testport.Reserve()
	must(t, err)
	s.hold(lock)
	return address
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
