package compat

import "errors"

// ErrChecksum says that bytes changed between the two ends of a link.
var ErrChecksum = errors.New("the checksum is wrong, so bytes changed on the way")

// Checksummer is a Codec that can end each message in a checksum.
type Checksummer interface {
	// Checksummed reports whether both hellos asked for that.
	Checksummed() bool
	// Seed takes the handshake's messages, in order, before any other method of a
	// checksummed codec. It returns the message that each end must then send, and
	// receive from the other. That message costs no credit.
	Seed(handshake [][]byte) []byte
}
