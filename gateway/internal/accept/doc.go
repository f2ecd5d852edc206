// Package accept takes connections from listeners, and bounds in number and in
// time those that have proved nothing yet. At the limit it closes an old
// connection rather than refuse a new one, so silent ones keep nobody out.
//
// Loop runs on its caller's goroutine and starts one for each connection. The
// package's locks are leaves: it logs and closes outside them. It must not
// import gateway.
package accept
