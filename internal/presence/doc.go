// Package presence lets the kernel say which library instances live and who
// holds each service name, whether or not a gateway runs. docs/names.md
// specifies the file and the order in which its locks are taken.
//
// The locks are open-file-description locks on bytes of one file in the run
// directory. They end with their process, need no shared PID namespace, and
// conflict within a process too. A gateway only looks, through [File]. A library
// holds an [Instance], and a [Claim] for each of its names.
//
// Nothing here waits for a lock. Looking at a lock is one system call that
// touches no storage; whatever opens, reads or writes the file may wait for the
// file system, so callers do that outside their own locks. The package starts
// no goroutine and does not log.
package presence
