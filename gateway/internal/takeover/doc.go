// Package takeover replaces a running gateway with a new process, and keeps its
// sockets. docs/handover.md has the messages, and model/takeover.pml checks the commit.
//
// The new process calls Preflight or Inherit, which run on the caller's goroutine.
// Whatever can fail or wait in it comes before FREEZE, or after it serves.
//
// The running gateway has a Succession. One goroutine owns its state: who may
// take over now, who has, and the pipe to PID 1. The goroutines that run Answer
// and Upgrade do all the waiting on sockets and processes, and send that
// goroutine a request for each change. The package has no mutex.
//
// It reaches the gateway through Incumbent and Candidate, and must not import gateway.
package takeover
