// Package membership finds the other boots of a cluster by gossip, on
// hashicorp/memberlist, and reports each as alive, left or dead. It keeps
// joining seeds and lost members for as long as they are missing. A Passenger can
// send messages of its own with it.
//
// The caller owns the UDP socket and the TCP listener. A Cluster borrows the
// socket from Start to Stop, with one goroutine reading it, and is handed each
// gossip connection through ServeStream. One goroutine calls Config.OnEvent,
// with no lock held. Each seed, lost member and pending introduction has a
// goroutine that joins it, and each death that is held back has one that reports
// it. Nothing keeps a buffer that belongs to the caller.
//
// memberlist calls its delegates under its own lock, so no code here calls
// memberlist while holding a lock that a delegate takes.
//
// Of this module it imports only internal/ident and internal/tagged.
package membership
