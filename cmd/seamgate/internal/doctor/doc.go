// Package doctor says what a host can use of Seamgate, and how to mend the rest.
//
// Where a gateway runs, its own status counts for more than this process's view,
// since it may have another user, other limits and other settings. The package
// writes no file and joins no cluster. It connects only to the seeds and to the
// gateway's own addresses, and its goroutines end before Examine returns.
//
// Only cmd/seamgate imports it.
package doctor
