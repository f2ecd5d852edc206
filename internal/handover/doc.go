// Package handover is what a running gateway and the process that replaces it
// say to each other, and how descriptors travel with it. docs/handover.md
// specifies the bytes.
//
// The two may be of any two releases, in either order. So a tag or a kind never
// changes its meaning, a reader skips those that it does not know, and a change
// that an older reader must not skip needs a new format number.
//
// It starts no goroutine, and a Conn has one user at a time. Send only borrows
// descriptors; those from Receive belong to the caller. It must not import the
// forwarder, the gateway, a transport or a wire version.
package handover
