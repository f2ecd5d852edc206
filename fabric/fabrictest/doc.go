// Package fabrictest holds the one conformance suite that every transport must
// pass, and the benchmarks that compare them.
//
// Run and Bench own the links that they are given: they close and free both
// ends, and end every goroutine that they start. They never have more
// unreleased messages in flight than the receiving end's Info allows.
//
// It must not import a transport, and only tests may import it.
package fabrictest
