// Package harness runs real Seamgate processes for tests and benchmarks: it
// builds today's programs and those of earlier releases, starts and stops them,
// waits on their status, and breaks the network between them.
//
// Whatever a test makes here belongs to that test. It is removed when the test
// ends, and also when the test process is killed. A race report or a crash in
// any process fails the test, and a failed test prints the end of every log.
//
// Functions that take a testing.TB, and the methods of what they return, end
// the test on failure: call them from the test's own goroutine. Each Process
// has a goroutine that waits for it, and a Proxy has two for each connection.
//
// It must not import gateway: a gateway under test is a process.
package harness
