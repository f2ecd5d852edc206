// Package channel is the state machine of one end of a channel: an ordered,
// flow-controlled byte stream that outlives the paths that carry it.
//
// Frames and the time go in, frames come out. There is no I/O, clock, lock or
// goroutine here; the endpoint that owns a Channel calls it under its own lock.
// A Channel copies what it keeps into pooled buffers, counted against a Quota.
//
// It must not import a transport, a wire version or anything above them.
package channel
