// Package rc carries links over RDMA reliable connections, with librdmacm and
// libibverbs loaded at run time. It needs cgo and the build tag rc; without
// them the API is the same and Open says what is missing.
//
// A link is one queue pair, one registered region cut into slots, and a
// completion queue for each direction with an entry for every slot. No number
// of senders can therefore overrun a completion queue. The regions of all
// links come out of one budget, which fits the memlock limit.
//
// The callers of a link post and poll on their own goroutines, and sleep on its
// completion channels in Go's poller. A Fabric owns one goroutine for
// connection events, one for its device's asynchronous events, one that watches
// its address, and one for each link, which takes the link apart after Free so
// that no caller waits on a dead peer. Only verbs.go and queue.go call C, and
// inline_lab.go for a test.
//
// It must not import membership, compat or any layer above them.
package rc
