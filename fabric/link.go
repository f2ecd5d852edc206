package fabric

import (
	"errors"
	"time"
)

// Every transport offers at least this much, so that any wire version and the
// handshake fit on any link.
const (
	MinMessageBytes = 8 << 10
	MinReceives     = 6
)

// Info describes one end of a link. It does not change.
type Info struct {
	Transport Transport
	// Remote names the far end for logs.
	Remote string
	// MaxMessageBytes is the largest message in either direction.
	MaxMessageBytes int
	// Receives is how many messages the peer may have sent that this end has
	// not yet released. On RC one more is an overrun; the credit rules of the
	// wire version see to it that it never comes.
	Receives  int
	Encrypted bool
	// Binding is a secret that only the two ends of this link share, or nil.
	// A proof that covers it cannot be relayed to another link.
	Binding []byte
}

// Link carries messages of 1 to MaxMessageBytes bytes between two processes.
//
// The caller serialises Reserve, Commit and Flush, none of which blocks, so
// that the reader of one link can write to another without ever stalling. One
// goroutine calls Recv and Release, and at most one waits in WaitWritable.
// These three groups, Info and Close may run at the same time.
//
// A failure of any kind, a failed send too, ends the link and is reported by
// Recv and WaitWritable.
type Link interface {
	Info() Info

	// Reserve lends a buffer of sizeBytes for the next message, or returns nil
	// if there is no room now or the link has ended. Commit must follow before
	// the next Reserve or Flush.
	Reserve(sizeBytes int) []byte
	// Commit makes a message of the first sizeBytes of the reserved buffer.
	// Zero gives the buffer back.
	Commit(sizeBytes int)
	// Flush passes committed messages on to the peer. It returns false if it
	// could not pass them all: call WaitWritable, then Flush again.
	Flush() bool
	// WaitWritable blocks, after a Flush, until a Reserve or Flush that found
	// no room is worth trying again.
	WaitWritable() error

	// Recv blocks until a message has arrived, fills batch with as many as are
	// at hand and returns their number. Messages that were flushed before the
	// peer closed come before the error where the transport allows it.
	Recv(batch [][]byte) (int, error)
	// Release gives the last batch back to the transport and posts its
	// receives again. It must precede the next Recv.
	Release()

	// Close ends the link and wakes Recv and WaitWritable. It is called under
	// locks, so it waits neither for the peer nor for those two to return. It leaves
	// lent buffers valid, and may be called more than once.
	Close() error
	// Free gives up the link's memory. Call it once, after Close, when no
	// other method is running or will be called.
	Free()
}

// Poller is a Link that can tell, at next to no cost, whether Recv would return
// at once. Ready belongs to the goroutine that calls Recv.
type Poller interface {
	Ready() bool
}

// Borrower is a Link that can send a part of a message from where it lies.
type Borrower interface {
	// Borrow stands for copying p into the reserved buffer at offsetBytes. Offsets
	// must rise, and Commit must cover p, which is read until the next Flush returns.
	Borrow(offsetBytes int, p []byte)
}

// Pacer is a Link that can tell when the network is slow. Its sender should then keep
// messages back, so that it can still choose their order.
type Pacer interface {
	// Pace returns how much should be waiting in the link, or zero for any amount, and how
	// much of that is free. It follows a Flush, and is serialised with it. If less than half
	// was free, WaitWritable blocks until it is worth asking again.
	Pace() (roomBytes, limitBytes int)
}

// ErrLengthCheck is what a Framer's Recv returns for a length that fails its check.
var ErrLengthCheck = errors.New("a message's length fails its check, so bytes changed on the way")

// Framer is a Link that finds its messages in a stream, by their lengths. One that grew
// on the way would have it wait for bytes that never come, before any checksum of the
// message could be tested. Neither method may run beside another of the link's but Close.
type Framer interface {
	// LimitRest ends the link if a message has begun, and nothing more of it comes
	// for so long. Zero, as at first, is no limit.
	LimitRest(limit time.Duration)
	// CheckLengths gives each length a check of its own, from the next message on in
	// each direction. Both ends must call it between the same two messages.
	CheckLengths()
}
