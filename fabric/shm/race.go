//go:build race

package shm

import "sync/atomic"

// The race detector does not follow atomics in mapped memory. This word shows
// it that a message is sent before it is received, as package syscall does for
// sockets, when both ends of a link are in one process.
var raceOrder atomic.Uint64

func raceRelease() { raceOrder.Add(1) }
func raceAcquire() { raceOrder.Load() }
