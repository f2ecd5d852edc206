// Package forward carries plain TCP and Unix sockets over channels: it is the
// endpoint behind --forward and --expose.
//
// Sockets are raw non-blocking descriptors in one epoll set, which itself sits
// in Go's poller. One goroutine accepts and reads whatever is ready, and then
// flushes the link once. Bytes for a socket are written by the goroutine that
// delivered them, at the end of its batch. So an idle connection has neither a
// goroutine nor a buffer. Only a backend's host name is resolved elsewhere.
//
// The endpoint's lock guards everything here. No system call made under it can
// block.
//
// It must not import a transport, a wire version, the relay or the gateway.
package forward
