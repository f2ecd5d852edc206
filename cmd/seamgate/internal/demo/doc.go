// Package demo rolls a cluster of real gateway processes under a checked load,
// and prints each step as it goes.
//
// The gateways are children that run this same executable, each with a
// goroutine that waits for it. The keepers are children too.
// The services and their senders live in this
// process, each attached to its gateway through the client library. So do
// the two ends of the plain TCP stream, with a goroutine each.
//
// It must not import gateway: it drives gateways as an operator would.
package demo
