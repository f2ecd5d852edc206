package link

import (
	"fmt"

	"github.com/seamgate/seamgate/compat"
)

// sink checks decoded frames, answers pings, and passes on the rest.
type sink struct {
	link          *Link
	handler       Handler
	receivedBytes uint64
	err           error
	// A control payload is parsed and then passed on. A copy cannot be changed
	// in between by a peer that shares the memory.
	control []byte
}

func (s *sink) Frame(f *compat.Frame) {
	if s.err != nil {
		return
	}
	s.receivedBytes += uint64(len(f.Payload))
	if f.Kind == compat.Data {
		s.handler.Frame(f)
		return
	}
	makesPath := f.Kind == compat.Open || f.Kind == compat.Resume
	switch {
	case len(f.Payload) > compat.MaxControlBytes:
		s.err = fmt.Errorf("the peer sent a control frame of %d bytes; the limit is %d", len(f.Payload), compat.MaxControlBytes)
	case makesPath && (f.Path == 0 || f.Path%2 == s.link.lastPath.Load()%2):
		s.err = fmt.Errorf("the peer made path %d, a number that is not its to give", f.Path)
	case f.Kind == compat.Ping:
		*f = compat.Frame{Kind: compat.Pong, Offset: f.Offset}
		s.link.Send(f)
	default:
		s.control = append(s.control[:0], f.Payload...)
		f.Payload = s.control
		s.handler.Frame(f)
	}
}
