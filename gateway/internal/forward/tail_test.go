package forward

import (
	"testing"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/testwait"
)

func TestATailSurvivesAFarewellThatWasLost(t *testing.T) {
	p := newPair(t, TCP)
	client, server := p.connect()
	tail := noise(1, 400<<10)
	sendAll(t, server, tail)
	testwait.Until(t, "the tail is with the near forwarder", some(p.far, func(s *socket) bool { return s.readEnded && s.conn.Delivered() }))
	p.cut()
	some(p.far, func(s *socket) bool {
		s.conn.End(channel.Closed, "as the library closes a stream")
		return true
	})()
	p.mend(endless)
	testwait.Until(t, "the near end has heard of it", func() bool {
		return !some(p.near, func(s *socket) bool { return s.conn.Phase() != channel.Ended })()
	})
	wantRest(t, client, tail)
}

func TestALateByteDoesNotCutWhatAUnixServerWroteBeforeItClosed(t *testing.T) {
	p := newPair(t, Unix)
	client, server := p.connect()
	stuck := some(p.far, func(s *socket) bool { return s.paused })
	var response []byte
	for piece := noise(1, 8<<10); !stuck() || !some(p.near, func(s *socket) bool { return s.blocked })(); {
		_, err := server.Write(piece)
		must(t, err)
		response = append(response, piece...)
		testwait.Until(t, "the piece is read or has to wait", some(p.far, func(s *socket) bool {
			return s.paused || s.conn.WrittenBytes() > uint64(len(response))
		}))
	}
	must(t, server.Close())
	_, err := client.Write([]byte("x"))
	must(t, err)
	testwait.Until(t, "the byte has met the closed socket", func() bool {
		return !some(p.far, func(s *socket) bool { return !s.readerGone })()
	})
	wantRest(t, client, response)
	p.wantIdle()
}
