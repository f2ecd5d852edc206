// Package resilience tests real gateway processes under overload, through the
// faults that they must recover from by themselves, and fifty at a time. It
// holds only tests and benchmarks, and starts its processes through e2e/harness.
package resilience
