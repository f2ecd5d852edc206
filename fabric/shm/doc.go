// Package shm carries links between processes on one host, through two
// lock-free rings in a sealed memfd. The memory is passed over a Unix stream
// socket, whose close then reports the peer's death.
//
// Reserve and Recv lend the rings' own memory, which stays mapped until Free.
// The peer can write to it at any time. This package checks every index and
// length, but a message may change while it is lent: read each field once, and
// copy what must stay as it was checked.
//
// A link owns its socket and one goroutine, which watches that socket until
// the link ends. It must not import another transport or any layer above fabric.
package shm
