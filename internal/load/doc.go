// Package load is a checked load: senders of numbered calls and one-way
// messages, and a service that counts for itself what was lost, repeated,
// reordered or corrupt.
//
// A Service starts no goroutine. Senders run two for each target, until Stop.
//
// The end-to-end tests copy this folder into older releases, to build services
// on their libraries. It must import only the standard library and, in cmd,
// the public API of client.
package load
