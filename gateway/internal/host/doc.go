// Package host compares what a gateway took from its host at the start with what
// the host has now: addresses, names, and the key file. It also chooses the address
// to advertise.
//
// A Watch keeps what the looks have found, for status and /readyz. Each look runs on a
// goroutine of the gateway's, so one that waits for DNS or a file holds up no other.
// It must not import gateway.
package host
