package compat

// Version is the number of a wire version.
type Version uint16

// Limits is what a transport allows at one end of a link.
type Limits struct {
	// Receives is how many messages of any sort the peer may have in flight
	// toward this end. It is at least 4.
	Receives int
	// MaxMessageBytes is at least 8 KiB.
	MaxMessageBytes int
	// Checksum asks for a checksum on each message, since nothing else protects the
	// link. If the version has one, its codec is a Checksummer.
	Checksum bool
}

// Adapter is one wire version.
type Adapter interface {
	Version() Version
	// Hello returns what this end announces. Neither end has seen the other's
	// hello when it writes its own.
	Hello(local Limits) []byte
	// Start checks the peer's hello and returns the codec for the link.
	Start(local Limits, peerHello []byte) (Codec, error)
}

// Output is where a codec puts messages; fabric.Link describes the methods.
type Output interface {
	Reserve(sizeBytes int) []byte
	Commit(sizeBytes int)
}

// Borrower is an Output that may read a payload where it lies. Borrow stands for
// copying p into the reserved message at offsetBytes, unless it returns false.
type Borrower interface {
	Borrow(offsetBytes int, p []byte) bool
}

// Sink takes decoded frames. It may change a frame but must not keep it.
type Sink interface {
	Frame(f *Frame)
}

// Codec turns frames into messages and back, and keeps one link's credit.
//
// Write and Flush are the send side, Decode is the receive side, and the two
// may run at the same time. Reposted belongs to both: neither may run beside
// it. No method blocks or allocates.
type Codec interface {
	// Write encodes as much of f as credit and room allow, and reports whether
	// that was all. If not, f is left holding the rest. The last message may
	// stay reserved, for further frames, until Flush.
	Write(out Output, f *Frame) bool
	// Flush commits the reserved message, and sends the replies or grants that
	// the peer is owed as far as there is room.
	Flush(out Output)
	// Decode passes the frames of one message to sink. The peer may be changing
	// msg meanwhile. An error means that it broke the rules; drop the link.
	Decode(msg []byte, sink Sink) error
	// Reposted says that every message decoded so far has been released. The
	// credit that they brought can be spent, and theirs granted again: retry
	// Write, then Flush.
	Reposted()
}
