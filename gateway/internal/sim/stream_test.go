package sim

import (
	"bytes"
	"encoding/binary"
	"time"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/endpoint"
)

// stream is one end of a byte stream. It writes a length and that much noise,
// closes its side, and reads when the world lets it.
type stream struct {
	process *process
	conn    *endpoint.Conn
	unsent  []byte
	got     []byte
	over    bool
}

func (w *world) newStream(p *process) *stream {
	size := len(w.content()) + len(w.content())
	s := &stream{process: p, unsent: append(binary.BigEndian.AppendUint32(nil, uint32(size)), noise[:size]...)}
	w.streams = append(w.streams, s)
	return s
}

func (s *stream) Start(conn *endpoint.Conn) { s.conn = conn }
func (*stream) Take([]byte) int             { return 0 }
func (*stream) Note([]byte)                 {}
func (*stream) Changed()                    {}
func (*stream) Tick(time.Duration) bool     { return false }

// Left implements endpoint.Leaver.
func (s *stream) Left() bool { return s.process.name.leaving != 0 }

// work moves the stream on, and reports whether it could.
func (s *stream) work() (worked bool) {
	if s.over || !s.process.awake() || s.conn == nil {
		return false
	}
	s.process.locked(func() {
		c := s.conn
		switch p, n := c.Unread(0), min(c.Room(), len(s.unsent)); {
		case !c.Opener() && c.Phase() == channel.Connecting:
			c.Accept(0)
		case len(p) > 0:
			s.got = append(s.got, p...)
			c.Consume(len(p))
		case c.Phase() == channel.Ended:
			s.finish()
		case n > 0:
			c.Write(nil, s.unsent[:n])
			if s.unsent = s.unsent[n:]; len(s.unsent) == 0 {
				c.CloseWrite()
			} else {
				c.Want()
			}
		default:
			return
		}
		worked = true
	})
	return worked
}

func (s *stream) finish() {
	w, ending := s.process.world, s.conn.Ending()
	s.over = true
	s.conn.Release()
	body := s.got[min(4, len(s.got)):]
	whole := len(s.got) >= 4 && len(body) == int(binary.BigEndian.Uint32(s.got))
	w.check(bytes.HasPrefix(noise, body), "a stream arrived changed")
	w.check(whole || !s.conn.ReadClosed(), "a stream that was cut ended as if it were whole")
	// A stream stays with the instance that accepted it.
	w.check(ending.Code == channel.Finished && whole || w.replacing && ending.Code != channel.Finished, "a stream ended with %+v", ending)
}
