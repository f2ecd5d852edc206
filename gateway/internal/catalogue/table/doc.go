// Package table is the catalogue's logic: what each node offers, and what to send
// to whom until all agree. Time, members and messages go in, and messages come out.
//
// Each boot is the only writer of its own [Page], and numbers the versions. So a
// higher version is newer, and late or repeated news changes nothing. The writer
// sends each change to every member until that member confirms it. Broadcasts and
// full exchanges carry it as well, for members that the writer cannot reach.
//
// It starts no goroutine, reads no clock and does no I/O. A Page or a [View] that
// it has returned is never changed.
package table
