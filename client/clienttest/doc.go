// Package clienttest runs real gateways inside a test, so that a service and its
// callers can be tested through a restart with no binary, port or privilege.
//
// The gateways run in the test's own process. They share a fresh cluster key,
// link over TLS on loopback as they would between hosts, and otherwise have the
// default settings. Everything ends with the test, and the end of each gateway's
// log is printed if the test fails.
//
// It links the whole gateway, so only tests should import it.
package clienttest
