// Package sockets opens what a gateway holds of its host: the run directory's
// lock, the Unix sockets in that directory, and the ports. In a hot takeover it
// lends them to the successor, which inherits them with no moment unbound. It
// makes the directory and its files again when they are removed.
//
// It starts no goroutine and reads no connection. It must not import gateway.
package sockets
