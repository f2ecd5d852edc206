// Package memory divides --memory among a gateway's parts, and keeps the account
// of the part that links hold.
//
// It starts no goroutine, and its lock is one that the relay never needs. It must
// not import a link, the relay or gateway.
package memory
