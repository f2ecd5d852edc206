// Package lockfile keeps the run directory's lock file open for a gateway, and
// follows it when it is removed and another is made.
//
// It starts no goroutine. ID, Judge and Claimed neither wait nor log.
package lockfile
