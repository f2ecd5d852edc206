// Package negotiate runs the handshake that starts every link: it finds out
// who is at the other end, chooses the wire version, proves the cluster key,
// applies the release policy, and returns the link's codec and the capabilities
// that both ends have. The handshake's layout never changes; docs/wire.md
// describes it.
//
// Dial and Accept run on the caller's goroutine, have the link to themselves
// until they return, and keep none of its buffers.
//
// This is the only package that imports a wire version, in table.go, and the
// only one that compares version numbers. It must not import a transport,
// membership, the gateway or the client.
package negotiate
