// Package v1 is wire 1, the plain baseline: a hello of fixed layout, one frame
// in each message under a fixed big-endian header, and a reply to every
// request, which alone frees its credit. docs/wire.md has the layouts.
//
// It starts no goroutine and owns no buffer. It imports only compat, and only
// negotiate may import it.
package v1
