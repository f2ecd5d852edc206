// Package e2e holds the tests and benchmarks that run real Seamgate processes.
// It has no code but theirs; e2e/harness starts the processes, and
// docs/testing.md says how to run and to write them.
package e2e
