// Package lockfile keeps the run directory's lock file open for a gateway, and
// follows it when it is removed and a library makes another.
//
// It starts no goroutine. Only Open, Expected and ClearExpected may wait or log.
package lockfile
