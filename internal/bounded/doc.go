// Package bounded gives up on calls that cannot be interrupted, such as those on
// a file system that hangs.
//
// Each call has a goroutine, which outlives the wait if the call does. The package
// imports no other of this module.
package bounded
