// Package fabric defines the Link that every transport implements, and the
// order in which transports are preferred.
//
// A link moves whole messages, reliably and in order, and knows nothing of
// what they hold. Its buffers belong to the transport and are lent to the
// caller; a link starts no goroutine that outlives Free.
//
// It must not import membership, compat or any layer above them.
package fabric
