// Package channel is the state machine of one end of a channel: an ordered,
// flow-controlled byte stream that outlives the paths that carry it.
//
// Frames and the time go in, frames come out. There is no I/O, lock or goroutine
// here, and no clock but the caller's; the endpoint that owns a Channel calls it
// under its own lock. What a Channel keeps is counted against a Quota, and is a
// copy in pooled buffers unless it was lent.
//
// It must not import a transport, a wire version or anything above them.
package channel
