// Package catalogue keeps track of which node offers which service and in what
// state, and tells the clients that follow a service. What it knows is a hint:
// the far gateway decides. Its logic is in package table.
//
// One goroutine, Run, reads the registry and the members, sends what the table asks
// for, and writes to the clients. Each member for which a stream waits has one more.
// Gossip's goroutines feed the table under its lock. No lock of this package is held
// while another package is called, and Listing takes none.
//
// It must not import the relay, the registry, the mesh or the forwarder.
package catalogue
