// Package forward carries plain TCP and Unix sockets over channels: it is the
// endpoint behind --forward and --expose.
//
// Sockets are raw non-blocking descriptors in one epoll set, which itself sits
// in Go's poller. One goroutine accepts and reads whatever is ready, and then
// flushes the link once. Bytes for a socket are written by the goroutine that
// delivered them, at the end of its batch. So an idle connection has neither a
// goroutine nor a buffer. Other goroutines resolve a backend's name, connect to
// it, check its health, and write the log.
//
// The endpoint's lock guards everything here, and the relay takes it while it
// holds its own. So nothing that can wait is done under it: no logging, name
// lookup, socket, connect, accept or work on a file. What remains is epoll_ctl,
// and non-blocking calls on open sockets. close is one of those, because
// SO_LINGER is either off or has a time of zero.
//
// It must not import a transport, a wire version, the relay or package gateway.
package forward
