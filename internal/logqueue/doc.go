// Package logqueue keeps a log that is slow, or that nobody reads, from holding up
// those who write to it. Lines wait in a bounded queue, and what does not fit is counted.
//
// One goroutine writes the lines, and runs only while there are some. The package
// imports no other of this module.
package logqueue
