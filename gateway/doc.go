// Package gateway is the Seamgate daemon: it attaches services, finds and links
// to the other nodes, and relays channels between them.
//
// The package itself holds the sockets, starts the goroutines, and joins the
// parts in its internal folder. It has no lock of its own; docs/architecture.md
// gives the order of theirs. Each link has a goroutine that reads it and relays
// its frames. So has each dial, probe and handshake, each request to the admin
// socket or to --http, and each takeover. Close ends them all.
//
// It must not import the client library or a wire version.
package gateway
