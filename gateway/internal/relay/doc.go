// Package relay passes frames between the links of a gateway. It keeps one
// table entry for each path and nothing else, so losing a relay loses only
// paths, which their openers make again.
//
// Each link's reader calls its own Port and writes straight to the outgoing
// link, which never blocks. The package starts no goroutine. The Relay's lock
// orders the making and ending of paths; it is held while the Router and the
// links are called, so neither may call back, log, or make a system call that
// can wait. A local endpoint counts as a link: its Frame runs under that lock.
//
// It must not import a transport, a wire version, membership or package gateway.
package relay
