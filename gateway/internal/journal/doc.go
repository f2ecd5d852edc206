// Package journal holds the state of forwarded sockets in a memfd, so that another
// process can go on with them from whichever instant this one dies at.
// docs/journal.md specifies the format.
//
// Every change takes effect with one aligned store, which comes after all that it
// refers to. A journal is never continued: the next process reads it, checks it,
// and starts its own.
//
// A Journal has no lock or goroutine. Its user makes one call at a time, which is
// why a single slot can note the system call that is under way.
//
// It must not import a transport, the relay or package forward.
package journal
