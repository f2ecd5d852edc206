// Package registry is the table of a node's endpoints: the attached clients and
// the forwarder, the names that they serve, and the tickets for direct links.
// From the lock file, which it reaches through [Locks], it learns which of the
// instances that are not attached live, and which names are spoken for.
//
// It starts no goroutine. Each client's link has a reader, which calls its
// Client. The relay takes the Registry's lock to route, so nothing logs, waits
// or calls the relay while holding it.
//
// It must not import a transport, a wire version or membership.
package registry
