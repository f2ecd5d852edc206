// Package link runs a negotiated link: it joins a transport to a codec, and
// queues the frames that credit or room hold back.
//
// The goroutine that calls Run reads the link and calls the Handler, unless
// one that calls Poll does so in its place; RunShifts starts its own readers,
// one at a time. A further goroutine waits for room when the transport is full.
// Any goroutine may send, and none ever blocks on the peer: a frame is encoded
// straight into the transport's buffer, lent to the transport until the next
// flush, or copied into a queue that its path has to itself.
//
// It must not import a transport's package, a wire version, or the relay.
package link
