// Package keeper is both sides of the conversation with the keeper: a process that
// holds copies of a gateway's descriptors, so that they stay open when it ends.
// docs/journal.md specifies it.
//
// The keeper knows a descriptor by a name that means nothing to it, and does nothing
// with one but pass it on and close it. It serves one connection at a time, each to
// its end, in the order in which they were made. A message that has been sent is
// therefore as good as received: the kernel holds its descriptors, and the keeper
// reads it before it answers any later gateway.
//
// Run uses its caller's goroutine, and one that watches the run directory. A Client
// has one that connects and reads.
//
// It must not import the relay or packages forward and journal.
package keeper
