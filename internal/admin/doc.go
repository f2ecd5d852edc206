// Package admin is the conversation between the commands and a running
// gateway: JSON over HTTP on a Unix socket in the run directory.
//
// A command and a gateway may be of different releases, so fields are only ever
// added. The package starts no goroutine of its own; the gateway serves Handler.
//
// It must not import gateway or client.
package admin
