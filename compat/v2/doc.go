// Package v2 is wire 2, the fast one: a hello of tagged fields, many frames in
// a message under compact little-endian headers, and symmetric credit that
// rides on every message, with no replies. A link that nothing else protects ends
// each message in a CRC32C. docs/wire.md has the layouts.
//
// It starts no goroutine. Between Write and Flush it holds the Output's
// reservation, and no buffer otherwise. It imports only compat and tagged, and
// only negotiate may import it.
package v2
