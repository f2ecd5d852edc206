// Package peers decides what a gateway does about the other nodes: which boot
// has a node's name, when to dial it and over what, which of two links to keep,
// and when a silent link is given up.
//
// A Table is a state machine. Events and the time go in through its methods,
// and what must be done about them comes out of Actions. It has no I/O, lock,
// goroutine, clock or logger, so the simulation runs it just as a gateway does.
// Every time is the gateway's uptime.
//
// It must not import a transport, a link or the relay.
package peers
