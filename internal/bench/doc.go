// Package bench measures calls to an echo service, and checks every reply.
//
// Run starts a goroutine for each call in flight, each with a request buffer of
// its own, and waits for them. It must not import gateway.
package bench
