// Package peers benchmarks Seamgate beside NATS, gRPC, HAProxy and UCX. It is a
// module of its own, so that users of Seamgate do not inherit them.
//
// Each row starts its contenders as real processes on loopback, runs them in
// turn several times, and prints medians and ratios. Run it with
// `make bench-peers` on a machine that does nothing else.
package peers
