// Package journal is the evidence of a test whose service has several instances.
// Every process appends its events to one file, and the kernel puts the lines in
// the order in which they happened. So the record outlives a killed instance, and
// shows an overlap of two without comparing clocks.
//
// It starts no goroutine. It is also compiled into programs on older releases, so
// it imports only the standard library.
package journal
