package compat

// Kind says what a frame is for. An adapter carries every kind from 1 to 255
// unchanged, so that a new one needs no new wire version. A relay passes an
// unknown kind along its path; an endpoint ignores it.
type Kind uint8

// Frames that travel along a path.
const (
	// Data carries a channel's bytes at Offset, and the sender's Ack and Limit
	// for the other direction. It may be empty.
	Data Kind = 1
	// Open asks for a new channel and makes its path.
	Open Kind = 2
	// Resume makes a new path for a channel that was accepted before.
	Resume Kind = 3
	// Accept answers Open or Resume.
	Accept Kind = 4
	// Detach ends a path, and not its channel.
	Detach Kind = 5
	// End ends a channel and its path. A gateway sends it only for an endpoint that has gone.
	End Kind = 6
	// Note carries a few bytes between endpoints, outside the channel's window.
	// It is lost with its path.
	Note Kind = 7
	// Slow is a relay's request to keep less in flight.
	Slow Kind = 8
)

// Frames that stay on one link. Their Path is zero.
const (
	// Ping asks for a Pong with the same Offset.
	Ping Kind = 16
	// Pong answers Ping.
	Pong Kind = 17
	// Offer asks the gateway to route a service to this link.
	Offer Kind = 18
	// Offered answers Offer.
	Offered Kind = 19
	// Withdraw takes an Offer back.
	Withdraw Kind = 20
	// Query asks a client about its channels. Offset numbers the question, and
	// Limit is how many channels to describe.
	Query Kind = 21
	// Report answers Query.
	Report Kind = 22
	// Introduce asks the gateway for a direct link to another client, and
	// brings each of the two the means to make it.
	Introduce Kind = 23
	// Follow asks the gateway which nodes offer a service, now and from now on.
	// An empty one answers an empty Listing.
	Follow Kind = 24
	// Listing answers Follow. After an empty one, the gateway sends no more until
	// the client has shown that it reads.
	Listing Kind = 25
)

// Flags qualify a Data frame. An adapter carries all eight bits unchanged.
type Flags uint8

const (
	// Fin says that the sender's stream ends after this payload. The end takes
	// up one offset, so that it is acknowledged like a byte.
	Fin Flags = 1 << iota
	// AckNow asks for an acknowledgement without delay.
	AckNow
	// Starved says that the sender has more than the receiver's limit admits.
	Starved
)

// MaxControlBytes bounds the payload of every kind but Data. Such a frame is
// never split, and fits the smallest message of every wire version.
const MaxControlBytes = 4 << 10

// Frame is the unit that gateways relay, in a form that no wire version owns.
type Frame struct {
	Kind  Kind
	Flags Flags
	// Path names a path on one link; a relay rewrites it. The dialling end
	// gives the paths that it makes odd numbers, the other end even ones.
	Path uint64
	// Offset is the place of the payload's first byte in the sender's stream.
	Offset uint64
	// Ack is the offset up to which the sender has received the other stream.
	Ack uint64
	// Limit is the offset up to which the sender has room for the other stream.
	Limit   uint64
	Payload []byte
}

// Cut takes the first sizeBytes of payload off a Data frame and returns them
// as a frame of their own. The flags speak of the payload's end, so they stay
// with the rest.
func (f *Frame) Cut(sizeBytes int) Frame {
	head := *f
	head.Flags, head.Payload = 0, f.Payload[:sizeBytes]
	f.Offset += uint64(sizeBytes)
	f.Payload = f.Payload[sizeBytes:]
	return head
}
