package client_test

import (
	"bytes"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/internal/testbed"
	"github.com/seamgate/seamgate/internal/testwait"
)

func TestAClosedStreamLetsItsChannelGoAndASlowReaderLosesNothing(t *testing.T) {
	t.Parallel()
	for _, closer := range []string{"dialler", "acceptor"} {
		t.Run(closer, func(t *testing.T) {
			t.Parallel()
			n, window := testbed.Start(t, "a"), client.WithResumeWindow(2*time.Second)
			closing, slow := connect(t, n.Attach(window), n.Attach(window))
			if closer == "acceptor" {
				closing, slow = slow, closing
			}
			want := pattern(20 << 10)
			_, err := closing.Write(want)
			if err = errors.Join(err, closing.Close()); err != nil {
				t.Fatal(err)
			}
			testwait.Until(t, "neither client has a channel", func() bool {
				clients := n.Status().Clients
				return !clients[0].Silent && !clients[1].Silent && clients[0].Channels+clients[1].Channels == 0
			})
			if got, err := io.ReadAll(slow); err != nil || !bytes.Equal(got, want) {
				t.Errorf("read %d of %d bytes, and then %v", len(got), len(want), err)
			}
		})
	}
}
