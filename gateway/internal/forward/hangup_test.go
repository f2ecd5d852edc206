package forward

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/internal/testwait"
)

// The lock is free between a frame that makes room and the end of its batch.
func TestAHangUpThatComesJustAsRoomReturnsDoesNotHideTheEnd(t *testing.T) {
	onBothNetworks(t, func(t *testing.T, p *pair) {
		client, server := p.connect()
		sendAll(t, client, nil)
		wantRest(t, server, nil)
		p.cut()
		sendAll(t, server, []byte("tail"))
		testwait.Until(t, "the server is no longer read", some(p.far, func(s *socket) bool { return s.paused }))

		p.wire = &wire{ends: [2]*Forwarder{p.near, p.far}, stop: make(chan struct{})}
		ports := [2]*testPort{{}, {}}
		for i, f := range p.wire.ends {
			f.endpoint.Lock()
			p.wire.attachments[i] = f.endpoint.Attach(ports[i])
			f.endpoint.Unlock()
		}
		testwait.Until(t, "the near end asks to resume", some(p.near, func(*socket) bool { return len(ports[0].frames) > 0 }))
		p.wire.attachments[1].Frame(&ports[0].frames[0])
		if !some(p.far, func(s *socket) bool { s.ready(unix.EPOLLHUP); return s.conn.KeptBytes() == len("tail") })() {
			t.Fatal("the hang-up did not have the tail read")
		}

		p.mend(endless)
		wantRest(t, client, []byte("tail"))
		p.wantIdle()
	})
}
