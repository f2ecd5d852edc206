package v1

import (
	"encoding/binary"
	"fmt"

	"github.com/seamgate/seamgate/compat"
)

const (
	helloBytes = 8
	// maxWindow keeps a window far below the range of a sequence number.
	maxWindow = 1 << 16
)

// hello divides an end's receives between the peer's requests and the replies
// to its own.
type hello struct {
	// requested is how many requests this end wants to have in flight. It keeps
	// a receive for the reply to each.
	requested uint32
	// granted is how many requests the peer may have in flight.
	granted uint32
}

func newHello(local compat.Limits) hello {
	receives := uint32(min(local.Receives, 2*maxWindow))
	return hello{requested: receives / 2, granted: receives - receives/2}
}

func (h hello) append(b []byte) []byte {
	b = binary.BigEndian.AppendUint32(b, h.requested)
	return binary.BigEndian.AppendUint32(b, h.granted)
}

func parseHello(b []byte) (hello, error) {
	if len(b) != helloBytes {
		return hello{}, fmt.Errorf("wire 1: the hello has %d bytes, not %d", len(b), helloBytes)
	}
	h := hello{requested: binary.BigEndian.Uint32(b), granted: binary.BigEndian.Uint32(b[4:])}
	if h.requested == 0 || h.granted == 0 {
		return hello{}, fmt.Errorf("wire 1: the hello requests %d messages and grants %d; both must be at least 1", h.requested, h.granted)
	}
	return h, nil
}
