// Package record carries calls and one-way messages as records on channels,
// and decides what each loss of a channel means for them.
//
// A Caller makes calls and a Sender sends messages, each over a channel of its
// own that it opens when needed. A Service takes both. When it leaves, it marks
// on each channel where it stopped, and the sender gives the rest to a successor.
//
// Everything here runs under the endpoint's lock, and nothing blocks or starts
// a goroutine: the client library waits on an Op, and runs a Service's Jobs.
// It must not import a transport, a wire version or the relay.
package record
