// Package endpoint keeps the channels of one endpoint instance, and finds them
// paths. The client library and the gateway's forwarder both stand on it.
//
// One lock guards an Endpoint, its Conns and their Owners. Every method of
// theirs needs it unless it says otherwise, and every callback runs under it.
// Unlock does the work that has come due and then flushes the links, so that
// frames leave in batches. The package starts no goroutine; time comes from a
// Clock.
//
// It must not import a transport, a wire version, or the relay.
package endpoint
