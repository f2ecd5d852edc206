// Package pidone is what remains of a gateway that was PID 1 and has been taken
// over. Its exit would end the container, so it stays as a bare parent: it
// passes signals to whichever gateway runs now, reaps orphans, and exits as the
// last gateway did.
//
// It learns of later takeovers through a pipe, whose writing end goes from each
// gateway to the next. One goroutine reads it. The package imports no other of
// this module.
package pidone
