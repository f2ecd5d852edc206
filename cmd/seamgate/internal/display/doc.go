// Package display writes a gateway's status for a person at a terminal.
//
// Any string in a status may have come from a peer, so all of them pass through
// Text. The package does no I/O but to the writer that it is given, and must
// not import gateway or client.
package display
