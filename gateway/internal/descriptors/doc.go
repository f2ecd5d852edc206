// Package descriptors divides a gateway's limit on open files among those who use
// them, so that none can take what another needs.
//
// It has no goroutine, and its lock is a leaf. It reads the limit at each question, since
// prlimit can change it. It must import no other package of the gateway.
package descriptors
