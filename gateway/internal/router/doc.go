// Package router says where a channel goes next: to an endpoint of this node, to
// the link to another node, or nowhere.
//
// The relay calls it under its own lock, so it neither logs nor waits. It starts
// no goroutine and reads no clock.
//
// It must not import a transport, a wire version or membership.
package router
