// Package hostport splits the HOST:PORT addresses that users write. It resolves
// no name, and leaves it to the caller to say which hosts will do.
//
// It must not import any other package of this module.
package hostport
