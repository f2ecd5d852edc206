// Package control is what passes between a gateway and an attached client and
// goes no further: offers of services, reports on channels, introductions, and
// the tickets for direct links.
//
// It starts no goroutine and keeps no buffer. Only Redeem does I/O. It must not
// import the gateway or client.
package control
