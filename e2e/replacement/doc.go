// Package replacement tests what callers see when a service is replaced, frozen
// or killed, also in each mixture with release 0.1.0. Every service and caller is
// a process of e2e/internal/actor, and the evidence is the journal that they share.
// It holds only tests, and starts its processes through e2e/harness.
package replacement
