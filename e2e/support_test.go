package e2e

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/e2e/harness"
)

// clusterOver returns a cluster whose links must come to use the transport. It
// passes no flag for shm, which gateways on one host have to find by themselves.
func clusterOver(t testing.TB, transport string, flags ...string) *harness.Cluster {
	t.Helper()
	if transport != "shm" {
		flags = append(flags, "--transports", transport)
	}
	return harness.NewCluster(t, flags...)
}

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// noise returns bytes in which no piece can stand in for another.
func noise(seed byte, sizeBytes int) []byte {
	data := make([]byte, sizeBytes)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func wantSameBytes(t testing.TB, what string, got, want []byte) {
	t.Helper()
	if bytes.Equal(got, want) {
		return
	}
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	t.Fatalf("%s: got %d bytes, want %d; they differ from offset %d", what, len(got), len(want), at)
}

func wantEcho(t testing.TB, c *client.Client, target string) {
	t.Helper()
	request := []byte("hello, " + target)
	reply, err := c.Call(harness.Context(t), target, request)
	noError(t, err)
	wantSameBytes(t, "the reply of "+target, reply, request)
}
