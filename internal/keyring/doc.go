// Package keyring reads a cluster's keys and derives from each a separate key
// for every use: gossip, the handshake's proof, and the two TLS identities.
//
// A Ring never changes, so any goroutine may use it; a reload makes a new one.
// A nil *Ring is a ring with no keys. No error, formatting verb or log field
// shows a key.
//
// It imports no other package of this module.
package keyring
