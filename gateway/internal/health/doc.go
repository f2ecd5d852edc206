// Package health asks whether an exposed server is fit: it is behind --health.
//
// Watch runs on its caller's goroutine, and makes one check at a time. What
// follows from an answer is for the forwarder to decide. It imports no other
// part of the gateway.
package health
